// Where the vehicles are, and who hears whom.
#pragma once

#include <ns3/net-device.h>
#include <ns3/node.h>
#include <ns3/propagation-delay-model.h>
#include <ns3/propagation-loss-model.h>

#include <array>
#include <cmath>
#include <sstream>

#include "excess.h"
#include "releases.h"
#include "stepper.h"

namespace skyshoal {

// A vehicle's latest state, carried forward at its velocity until the next.
struct Track {
    std::array<double, 6> state{};
    int64_t sinceNs = 0;

    Vector At(int64_t timeNs) const {
        // A vehicle that has gone quiet must not coast away for ever.
        double seconds = std::min(1.0, (timeNs - sinceNs) * 1e-9);
        return {state[0] + state[3] * seconds, state[1] + state[4] * seconds,
                state[2] + state[5] * seconds};
    }
};

class Follower : public CopyableMobility<Follower> {
  public:
    explicit Follower(const Track* track) : m_track(track) {}

  private:
    Vector DoGetPosition() const override { return m_track->At(NowNs()); }
    void DoSetPosition(const Vector&) override {}
    Vector DoGetVelocity() const override {
        return {m_track->state[3], m_track->state[4], m_track->state[5]};
    }

    const Track* m_track;
};

struct Station {
    uint16_t vehicle;
    Ptr<Node> node;
    Ptr<MobilityModel> mobility;
    Ptr<NetDevice> device;
    bool on = true;
    Reason offReason{};  // while it is off, what packets to and from it are dropped as
    uint64_t dataBytes = 0, overheadBytes = 0;
    bool sampled = true;

    // Streams follow from the vehicle's id, so that adding a vehicle leaves the others' alone.
    int64_t FirstStream() const { return 100 * int64_t{vehicle}; }
};

class Medium {
  public:
    Medium(const Options& options, const std::vector<uint16_t>& vehicles, FILE* out)
        : m_tracks(vehicles.size()),
          m_excess(options, vehicles, out),
          m_byDistanceAlone(options.Number("by_distance_alone")) {
        for (uint16_t vehicle : vehicles) {
            Station station{vehicle, CreateObject<Node>(),
                            CreateObject<Follower>(&m_tracks[stations.size()])};
            station.node->AggregateObject(station.mobility);
            m_index[vehicle] = stations.size();
            stations.push_back(station);
        }
        std::istringstream models(options.at("propagation"));
        for (std::string name; models >> name;) {
            auto model = ObjectFactory(name).Create<PropagationLossModel>();
            m_loss ? m_loss->SetNext(model) : void(m_loss = model);
        }
        m_loss->AssignStreams(0);
    }

    // A station's index is also its ns-3 node id.
    std::vector<Station> stations;
    double range = INFINITY;

    uint32_t IndexOf(uint16_t vehicle) const { return m_index.at(vehicle); }

    void Move(const std::vector<std::array<double, 6>>& states) {
        for (size_t index = 0; index < states.size(); ++index) {
            // An unchanged row is from a backend that has not stepped, so keep its time.
            if (states[index] != m_tracks[index].state) m_tracks[index] = {states[index], NowNs()};
        }
        m_excess.Move(states);
    }

    // Those whom a frame reaches at `floorDbm` or more. ns-3's own channels schedule an event
    // for every node and discard the weak ones on arrival, which dominates a sparse network.
    const std::vector<Listener>& Audience(uint32_t sender, double powerDbm, double floorDbm) {
        m_audience.clear();
        if (!stations[sender].on) return m_audience;
        double& silentFrom = m_silentFrom.try_emplace({powerDbm, floorDbm}, INFINITY).first->second;
        const int64_t now = NowNs();
        const Vector here = m_tracks[sender].At(now);
        for (uint32_t index = 0; index < m_tracks.size(); ++index) {
            const Vector there = m_tracks[index].At(now);
            double x = there.x - here.x, y = there.y - here.y, z = there.z - here.z;
            double squared = x * x + y * y + z * z;
            if (squared >= silentFrom || squared > range * range || index == sender) continue;
            const auto &from = stations[sender].mobility, &to = stations[index].mobility;
            double heardDbm = m_loss->CalcRxPower(powerDbm, from, to);
            if (heardDbm + m_excess.mostGainDb >= floorDbm) {
                m_audience.push_back({index, heardDbm, m_delay->GetDelay(from, to)});
            } else if (m_byDistanceAlone) {
                silentFrom = squared;
            }
        }
        m_excess.Apply(sender, m_audience, floorDbm);
        return m_audience;
    }

  private:
    std::vector<Track> m_tracks;
    ExcessLoss m_excess;
    std::map<uint16_t, uint32_t> m_index;
    Ptr<PropagationLossModel> m_loss;
    Ptr<PropagationDelayModel> m_delay = CreateObject<ConstantSpeedPropagationDelayModel>();
    bool m_byDistanceAlone;
    // By power and floor: the least squared distance at which a frame was too weak.
    std::map<std::pair<double, double>, double> m_silentFrom;
    std::vector<Listener> m_audience;
};

}  // namespace skyshoal
