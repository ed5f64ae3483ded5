// The flock as an ARGoS controller. Its drone's radio reaches a fixed 10 m, so all is scaled 1:10.

#include <argos3/core/control_interface/ci_controller.h>
#include <argos3/core/utility/math/rng.h>
#include <argos3/plugins/robots/drone/control_interface/ci_drone_flight_system_actuator.h>
#include <argos3/plugins/robots/drone/control_interface/ci_drone_flight_system_sensor.h>
#include <argos3/plugins/robots/generic/control_interface/ci_simple_radios_actuator.h>
#include <argos3/plugins/robots/generic/control_interface/ci_simple_radios_sensor.h>

#include <cstdio>
#include <cstring>
#include <unordered_map>

using namespace argos;

struct Message {
  int sender;
  double position[3];
};

class Flock : public CCI_Controller {
 public:
  void Init(TConfigurationNode&) override {
    motors_ = GetActuator<CCI_DroneFlightSystemActuator>("drone_flight_system");
    state_ = GetSensor<CCI_DroneFlightSystemSensor>("drone_flight_system");
    transmitter_ = GetActuator<CCI_SimpleRadiosActuator>("simple_radios");
    receiver_ = GetSensor<CCI_SimpleRadiosSensor>("simple_radios");
    id_ = std::stoi(GetId());
    direction_.Set(1, 0, 0);
    direction_.RotateZ(CRandom::CreateRNG("argos")->Uniform(CRadians::UNSIGNED_RANGE));
  }

  void ControlStep() override {
    // The target moves round the square at the flock's speed, and the drone follows it.
    target_ += direction_ * 0.05;
    if (++ticks_ % 200 == 0) direction_.RotateZ(CRadians::PI_OVER_TWO);
    motors_->SetTargetPosition(target_);
    for (const CByteArray& bytes : receiver_->GetInterfaces()[0].Messages) {
      Message message;
      std::memcpy(&message, bytes.ToCArray(), sizeof message);
      neighbours_[message.sender] = message;
      ++deliveries_;
    }
    const CVector3& here = state_->GetPosition();
    Message message{id_, {here.GetX(), here.GetY(), here.GetZ()}};
    transmitter_->GetInterfaces()[0].Messages.emplace_back(
        reinterpret_cast<const UInt8*>(&message), sizeof message);
  }

  void Destroy() override { std::printf("deliveries %ld\n", deliveries_); }

 private:
  CCI_DroneFlightSystemActuator* motors_;
  CCI_DroneFlightSystemSensor* state_;
  CCI_SimpleRadiosActuator* transmitter_;
  CCI_SimpleRadiosSensor* receiver_;
  CVector3 direction_, target_;
  std::unordered_map<int, Message> neighbours_;
  int id_, ticks_ = 0;
  long deliveries_ = 0;
};

REGISTER_CONTROLLER(Flock, "flock")
