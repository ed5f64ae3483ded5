// Runs ns-3 under Skyshoal's clock: orders arrive on standard input, and replies leave on
// standard output. Arguments are KEY=VALUE, where a key that starts with "ns3::" is an attribute.
//
// With `--attributes` first, it only tries the attributes, printing a line for each that ns-3
// accepts, and then lists every attribute that there is.

#include <ns3/boolean.h>
#include <ns3/config.h>
#include <ns3/global-value.h>
#include <ns3/rng-seed-manager.h>
#include <ns3/string.h>
#include <ns3/uinteger.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <iostream>
#include <memory>

#include "internet.h"
#include "wifi.h"
#include "wpan.h"

using namespace skyshoal;

namespace {

Options ReadArguments(char** words, bool acknowledge) {
    Options options;
    for (; *words; ++words) {
        const std::string word = *words, key = word.substr(0, word.find('='));
        const std::string value = word.substr(key.size() + 1);
        if (key.rfind("ns3::", 0) != 0) {
            options[key] = value;
        } else {
            Config::SetDefault(key, StringValue(value));
            if (acknowledge) std::cout << "accepted" << std::endl;
        }
    }
    return options;
}

void ListAttributes() {
    for (uint16_t type = 0; type < TypeId::GetRegisteredN(); ++type) {
        const TypeId id = TypeId::GetRegistered(type);
        for (size_t index = 0; index < id.GetAttributeN(); ++index) {
            const auto attribute = id.GetAttribute(index);
            if (!(attribute.flags & TypeId::ATTR_CONSTRUCT)) continue;
            std::cout << id.GetAttributeFullName(index) << '\t'
                      << (attribute.checker->HasUnderlyingTypeInformation()
                              ? attribute.checker->GetUnderlyingTypeInformation()
                              : attribute.checker->GetValueTypeName())
                      << '\n';
        }
    }
}

// False once Skyshoal has closed the pipe.
bool Read(Order& order, std::vector<uint8_t>& body) {
    if (std::fread(&order, sizeof order, 1, stdin) != 1) return false;
    body.resize(order.size);
    return std::fread(body.data(), 1, body.size(), stdin) == body.size();
}

// Takes in all up to the next order that needs a reply before it gives out any. Skyshoal is then
// waiting, with nothing more in the pipe, and so can answer the questions of `ExcessLoss`.
class Orders {
  public:
    bool Next(Order& order, std::vector<uint8_t>& body) {
        for (bool whole = !m_batch.empty(); !whole; whole = order.verb >= Verb::ADVANCE) {
            if (!Read(order, body)) return false;
            m_batch.emplace_back(order, std::move(body));
        }
        std::tie(order, body) = std::move(m_batch.front());
        m_batch.pop_front();
        return true;
    }

  private:
    std::deque<std::pair<Order, std::vector<uint8_t>>> m_batch;
};

template <typename Row>
std::vector<Row> Rows(const std::vector<uint8_t>& body) {
    std::vector<Row> rows(body.size() / sizeof(Row));
    std::memcpy(rows.data(), body.data(), body.size());
    return rows;
}

void CaptureEveryStation(Radio& radio, const Medium& medium) {
    GlobalValue::Bind("ChecksumEnabled", BooleanValue(true));
    rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    for (const Station& station : medium.stations) {
        radio.Capture(station, "vehicle-" + std::to_string(station.vehicle) + ".pcap");
    }
}

void Serve(const Options& options) {
    // Whatever ns-3 prints must go to the log, and not into the replies.
    FILE* out = fdopen(dup(STDOUT_FILENO), "w");
    dup2(STDERR_FILENO, STDOUT_FILENO);
    RngSeedManager::SetRun(std::stoull(options.at("rng_run")));
    Stepper::Install();

    Order order;
    std::vector<uint8_t> body;
    if (!Read(order, body)) return;
    Reply reply;
    Medium medium(options, Rows<uint16_t>(body), out);
    Flights flights(medium, reply);
    std::unique_ptr<Radio> radio;
    if (options.at("standard") == "802.15.4") {
        radio = std::make_unique<Wpan>(options, medium, flights);
    } else {
        radio = std::make_unique<Wifi>(options, medium, flights);
    }
    Internet internet(options, medium, flights, *radio);
    if (options.Number("pcap")) CaptureEveryStation(*radio, medium);
    if (Time period = Seconds(options.Number("routing_tables")); period.IsStrictlyPositive()) {
        Simulator::Schedule(period, &Internet::WriteRoutesEvery, &internet, period,
                            Create<OutputStreamWrapper>("routes.txt", std::ios::out));
    }
    std::fprintf(out, "%lld %f %u%s\n", static_cast<long long>(radio->shortestNs), radio->nsPerByte,
                 medium.stations.front().device->GetMtu() - HEADER_BYTES, REASON_NAMES);
    std::fflush(out);

    for (Orders orders; orders.Next(order, body);) {
        // The first positions and range must be in place before the events of time zero.
        if (order.timeNs || order.verb > Verb::RANGE) Stepper::RunThrough(order.timeNs);
        switch (order.verb) {
        case Verb::JOIN:
            break;
        case Verb::MOVE:
            medium.Move(Rows<std::array<double, 6>>(body));
            break;
        case Verb::RANGE:
            medium.range = Rows<double>(body).at(0);
            break;
        case Verb::SEND:
            internet.Send(order.packet, order.vehicle, order.argument,
                          Create<Packet>(body.data(), body.size()));
            break;
        case Verb::SWITCH:
            flights.Switch(medium.IndexOf(order.vehicle), Reason(order.argument));
            break;
        case Verb::FINISH:
            flights.SampleTraffic();
            [[fallthrough]];
        case Verb::ADVANCE:
            flights.ReportEarlyArrivals();
            reply.Flush(out, flights.NextDeliveryNs(radio->wholeFrames ? radio->shortestNs : 0));
        }
        if (order.verb == Verb::FINISH) {
            std::fwrite(&internet.cost, sizeof internet.cost, 1, out);
            std::fflush(out);
        }
    }
    Simulator::Destroy();
}

}  // namespace

int main(int, char** arguments) {
    if (arguments[1] && std::string(arguments[1]) == "--attributes") {
        ReadArguments(arguments + 2, true);
        ListAttributes();
    } else {
        Serve(ReadArguments(arguments + 1, false));
    }
}
