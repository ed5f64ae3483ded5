// What the rest of the bridge needs from a kind of radio.
#pragma once

#include "flights.h"

namespace skyshoal {

// Of IPv4 and UDP.
constexpr uint32_t HEADER_BYTES = 28;

// Its constructor gives every station a device.
class Radio {
  public:
    virtual ~Radio() = default;
    virtual void Capture(const Station& station, const std::string& file) = 0;

    // A packet takes at least shortestNs + nsPerByte * payload to arrive.
    int64_t shortestNs = 0;
    double nsPerByte = 0;
    // Whether each packet is delivered at the end of a frame that carries it alone and whole.
    bool wholeFrames = false;
    // The longest that the MAC can keep a packet waiting.
    Time longestWait;
};

// Connects a lambda to a trace source. ns-3 would ignore a name that it does not know.
template <typename... Arguments, typename Function>
void Trace(Ptr<Object> source, const char* name, Function function) {
    NS_ABORT_MSG_UNLESS(
        source->TraceConnectWithoutContext(name, Callback<void, Arguments...>(function)),
        "this ns-3 has no trace source " << name);
}

template <typename Value>
auto AttributeOf(Ptr<Object> object, const char* name) {
    Value value;
    object->GetAttribute(name, value);
    return value.Get();
}

}  // namespace skyshoal
