// What passes over the pipes. wire.py is the other end, and has the same layouts.
#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace skyshoal {

constexpr int64_t NEVER = int64_t{1} << 62;
constexpr int64_t QUESTION = -1;  // in place of `nextDeliveryNs`: `fates` times `Place` follow
constexpr uint16_t EVERYONE = 0;

enum class Verb : uint8_t { JOIN, MOVE, RANGE, SEND, SWITCH, ADVANCE, FINISH };

// X-macro, so that the codes and the names that the greeting lists cannot drift apart.
// Higher codes say why a radio is off. Skyshoal chooses them, and gives one with each SWITCH.
#define SKYSHOAL_REASONS(X)                                                                 \
    X(delivered) X(out_of_range) X(weak_signal) X(phy_error) X(collision) X(half_duplex)    \
    X(retries_spent) X(channel_busy) X(queue_full) X(queue_timeout) X(no_route) X(no_arp)   \
    X(ttl_expired)
#define SKYSHOAL_CODE(name) name,
#define SKYSHOAL_NAME(name) " " #name
enum class Reason : uint8_t { SKYSHOAL_REASONS(SKYSHOAL_CODE) };
constexpr const char* REASON_NAMES = SKYSHOAL_REASONS(SKYSHOAL_NAME);

#pragma pack(push, 1)
struct Order {  // followed by `size` bytes
    Verb verb;
    int64_t timeNs;
    uint64_t packet;
    uint16_t vehicle, argument;
    uint32_t size;
};

struct ReplyHeader {
    int64_t nextDeliveryNs;
    uint32_t fates, attempts, parts, samples, hops;
};

struct Fate {  // all attempts of one packet: the next `attempts` entries of each column
    uint64_t packet;
    int64_t timeNs;
    uint32_t attempts;
};

struct Part {  // one attempt of a broadcast whose arrivals span more than one reply
    uint64_t packet;
    int64_t timeNs;
    float rssiDbm;
    uint16_t receiver;
    Reason reason;
    bool last;
};

struct Sample {
    int64_t timeNs;
    uint16_t vehicle;
    uint64_t dataBytes, overheadBytes;
};

struct Hop {  // one that a routed packet has tried
    int64_t timeNs;
    uint64_t packet;
    uint16_t sender, receiver;
    Reason reason;
};

struct Place {  // the answer is a double, in dB, from the first place to each of the others
    uint16_t vehicle;
    double east, north, up;
};

struct RoutingCost {  // follows the reply to FINISH
    uint64_t relayedPackets, relayedBytes, controlPackets, controlBytes;
};
#pragma pack(pop)

struct Reply {
    std::vector<Fate> fates;
    std::vector<int64_t> laterNs;
    std::vector<float> rssiDbm;
    std::vector<uint16_t> receivers;
    std::vector<Reason> reasons;
    std::vector<Part> parts;
    std::vector<Sample> samples;
    std::vector<Hop> hops;

    void Flush(FILE* out, int64_t nextDeliveryNs) {
        ReplyHeader header{nextDeliveryNs, uint32_t(fates.size()), uint32_t(receivers.size()),
                           uint32_t(parts.size()), uint32_t(samples.size()), uint32_t(hops.size())};
        std::fwrite(&header, sizeof header, 1, out);
        auto drain = [out](auto&... rows) {
            ((std::fwrite(rows.data(), sizeof rows[0], rows.size(), out), rows.clear()), ...);
        };
        drain(laterNs, rssiDbm, receivers, reasons, fates, parts, samples, hops);
        std::fflush(out);
    }
};

// The command line's KEY=VALUE words. Python has checked them.
struct Options : std::map<std::string, std::string> {
    double Number(const std::string& key) const { return std::stod(at(key)); }
};

}  // namespace skyshoal
