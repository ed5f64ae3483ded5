// Follows each of the agents' packets through ns-3 until its fate is known.
#pragma once

#include <ns3/packet.h>

#include <set>
#include <unordered_map>

#include "medium.h"

namespace skyshoal {

// Packets are known by their ns-3 uid, which survives copies, headers and forwarding.
class Flights {
  public:
    Flights(Medium& medium, Reply& reply)
        : m_medium(medium), m_stations(medium.stations), m_reply(reply) {}

    // How long a packet may go unseen before it is taken to have been discarded in silence.
    Time patience;
    bool reportsHops = false;

    void Open(uint64_t uid, uint64_t packet, uint32_t source, uint16_t destination) {
        m_isData.resize(uid + 1);
        m_isData[uid] = true;
        m_flights[uid] = {packet, destination, source, NowNs()};
        Simulator::Schedule(patience, &Flights::DropIfUnseen, this, uid);
        if (!m_stations[source].on) Lost(uid, source, m_stations[source].offReason);
    }

    bool IsData(uint64_t uid) const { return uid < m_isData.size() && m_isData[uid]; }

    void Queued(uint64_t uid, uint32_t station) {
        if (Flight* flight = Find(uid); flight && flight->holder == station) flight->queued = true;
    }

    void LostUnlessQueued(uint64_t uid, uint32_t station) {
        if (Flight* flight = Find(uid); flight && !flight->queued) {
            Lost(uid, station, Reason::queue_full);
        }
    }

    // A frame that carries a network-layer packet has gone on the air.
    void Transmitted(uint64_t uid, uint32_t sender, uint32_t bytes, Time airtime,
                     const std::vector<Listener>& audience, double gainDb) {
        Count(m_stations[sender], IsData(uid), bytes);
        Flight* flight = Find(uid);
        if (!flight) return;
        const int64_t endNs = flight->seenNs = NowNs() + airtime.GetTimeStep();
        int64_t lastNs = endNs;
        for (const Listener& listener : audience) {
            const Station& station = m_stations[listener.station];
            const int64_t arrivalNs = endNs + listener.delay.GetTimeStep();
            const float rssiDbm = listener.powerDbm + gainDb;
            lastNs = std::max(lastNs, arrivalNs);
            if (flight->destination == EVERYONE) {
                Reason unlessHeard = station.on ? Reason::phy_error : station.offReason;
                flight->attempts.push_back({arrivalNs, rssiDbm, station.vehicle, unlessHeard});
            } else if (flight->destination == station.vehicle) {
                flight->rssiDbm = rssiDbm;
            }
        }
        if (flight->destination == EVERYONE && audience.empty()) {
            return Lost(uid, sender, Reason::out_of_range);
        }
        flight->heardByNs = lastNs + 1;
        m_onAir.insert({endNs, uid});
        m_broadcastsOnAir += flight->destination == EVERYONE;
        Simulator::Schedule(TimeStep(lastNs + 1 - NowNs()), &Flights::LeftAir, this, endNs, uid);
    }

    // A frame that carries a unicast is addressed to this station.
    void Addressed(uint64_t uid, uint32_t nextHop) {
        if (Flight* flight = Find(uid)) {
            const Station& station = m_stations[nextHop];
            flight->nextHop = station.vehicle;
            flight->unanswered = station.on ? Reason::retries_spent : station.offReason;
        }
    }

    // A device has passed a packet up. Returns false if the IP stack must see it, as it must
    // even a delivered unicast: AODV keeps the way back alive by them.
    bool Received(uint64_t uid, uint32_t station) {
        Flight* flight = Find(uid);
        if (!flight) return IsData(uid);
        const uint16_t vehicle = m_stations[station].vehicle;
        if (flight->destination == EVERYONE) {
            if (Attempt* attempt = flight->To(vehicle)) {
                attempt->reason = Reason::delivered;
                attempt->timeNs = NowNs();
            }
            return true;
        }
        // 802.15.4 passes up again a frame that was repeated for want of an acknowledgement.
        if (flight->nextHop == vehicle) ReportHop(*flight, Reason::delivered);
        if (flight->destination == vehicle) {
            flight->attempts = {{NowNs(), flight->rssiDbm, vehicle, Reason::delivered}};
            Close(uid);
        } else {
            flight->holder = station;
            flight->queued = false;
        }
        return false;
    }

    // A receiver's radio has given up on a frame. A unicast may yet be retried.
    void Missed(uint64_t uid, uint32_t station, Reason reason) {
        Flight* flight = Find(uid);
        if (Attempt* attempt = flight ? flight->To(m_stations[station].vehicle) : nullptr) {
            attempt->reason = reason;
        }
    }

    // A station has discarded its copy. If only an acknowledgement was lost, the next hop has one.
    void Lost(uint64_t uid, uint32_t station, Reason reason) {
        Flight* flight = Find(uid);
        if (!flight || flight->holder != station || !flight->attempts.empty()) return;
        // A packet can expire in the queue while its frame is on the air, and still arrive.
        if (m_stations[station].on && flight->nextHop && NowNs() < flight->heardByNs) {
            const Time left = TimeStep(flight->heardByNs - NowNs());
            Simulator::Schedule(left, &Flights::Lost, this, uid, station, reason);
            return;
        }
        flight->attempts = {{NowNs(), NAN, flight->destination, RootCause(*flight, reason)}};
        if (flight->nextHop) ReportHop(*flight, flight->attempts[0].reason);
        Close(uid);
    }

    // `delivered` switches the radio on, and any other reason switches it off.
    void Switch(uint32_t station, Reason offReason) {
        const bool on = m_stations[station].on = offReason == Reason::delivered;
        m_stations[station].offReason = offReason;
        std::set<uint64_t> held;
        for (const auto& [uid, flight] : m_flights) {
            if (!on && flight.holder == station) held.insert(uid);
        }
        for (uint64_t uid : held) Lost(uid, station, offReason);
    }

    // Nothing is delivered before this time, unless more is sent. `shortestNs` is the least time
    // from the start of a frame to its delivery, or 0 where a frame's end is no guide.
    int64_t NextDeliveryNs(int64_t shortestNs) const {
        if (m_flights.empty()) return NEVER;
        const int64_t nextNs = Stepper::NextEventNs();
        if (!shortestNs) return nextNs;
        int64_t boundNs = m_flights.size() > m_broadcastsOnAir ? nextNs + shortestNs : NEVER;
        if (!m_onAir.empty()) boundNs = std::min(boundNs, std::max(nextNs, m_onAir.begin()->first));
        return boundNs;
    }

    // A window can end after a broadcast has reached the near vehicles, and before the far ones.
    void ReportEarlyArrivals() {
        for (const auto& [endNs, uid] : m_onAir) {
            if (endNs > NowNs()) break;
            Flight* flight = Find(uid);
            if (!flight) continue;
            for (Attempt& attempt : flight->attempts) {
                if (attempt.reason == Reason::delivered) ReportPart(*flight, attempt);
            }
        }
    }

    void SampleTraffic() {
        m_sampleDue = false;
        for (Station& station : m_stations) {
            if (std::exchange(station.sampled, true)) continue;
            m_reply.samples.push_back(
                {NowNs(), station.vehicle, station.dataBytes, station.overheadBytes});
        }
    }

  private:
    struct Attempt {
        int64_t timeNs;
        float rssiDbm;
        uint16_t receiver;
        Reason reason;
        bool reported = false;
    };

    struct Flight {
        uint64_t packet;
        uint16_t destination;
        uint32_t holder;
        int64_t seenNs;
        bool queued = false;  // in its holder's MAC, and not waiting for a route
        Reason unanswered = Reason::retries_spent;  // if its latest frame is not acknowledged
        uint16_t nextHop = 0;  // the vehicle that its holder is sending it to, if any
        float rssiDbm = NAN;
        int64_t heardByNs = 0;  // when its latest frame has passed every listener
        bool inParts = false;
        std::vector<Attempt> attempts;  // by receiver; a broadcast has them once it is on the air

        Attempt* To(uint16_t vehicle) {
            auto found = std::partition_point(attempts.begin(), attempts.end(),
                                              [=](auto& each) { return each.receiver < vehicle; });
            return found != attempts.end() && found->receiver == vehicle ? &*found : nullptr;
        }
    };

    Flight* Find(uint64_t uid) {
        auto found = m_flights.find(uid);
        return found == m_flights.end() ? nullptr : &found->second;
    }

    // To ns-3, a radio that is off only fails to answer, or cannot be found.
    Reason RootCause(const Flight& flight, Reason reported) const {
        if (const Station& holder = m_stations[flight.holder]; !holder.on) return holder.offReason;
        if (flight.destination != EVERYONE) {
            const Station& destination = m_stations[m_medium.IndexOf(flight.destination)];
            if (!destination.on) return destination.offReason;
        }
        return reported == Reason::retries_spent ? flight.unanswered : reported;
    }

    void Count(Station& station, bool isData, uint32_t bytes) {
        if (!station.on) return;
        (isData ? station.dataBytes : station.overheadBytes) += bytes;
        station.sampled = false;
        if (!std::exchange(m_sampleDue, true)) {
            Time toWholeSecond = Seconds(1) - Simulator::Now() % Seconds(1);
            Simulator::Schedule(toWholeSecond, &Flights::SampleTraffic, this);
        }
    }

    void LeftAir(int64_t endNs, uint64_t uid) {
        m_onAir.erase({endNs, uid});
        if (Flight* flight = Find(uid); flight && flight->destination == EVERYONE) {
            --m_broadcastsOnAir;
            Close(uid);
        }
    }

    // DSDV's buffer, for one, discards packets without firing any trace.
    void DropIfUnseen(uint64_t uid) {
        Flight* flight = Find(uid);
        if (!flight) return;
        Time left = TimeStep(flight->seenNs) + patience - Simulator::Now();
        if (left.IsStrictlyPositive()) {
            Simulator::Schedule(left, &Flights::DropIfUnseen, this, uid);
        } else {
            Lost(uid, flight->holder, flight->queued ? Reason::queue_timeout : Reason::no_route);
        }
    }

    void ReportHop(Flight& flight, Reason reason) {
        const uint16_t sender = m_stations[flight.holder].vehicle;
        const uint16_t receiver = std::exchange(flight.nextHop, 0);
        if (reportsHops) m_reply.hops.push_back({NowNs(), flight.packet, sender, receiver, reason});
    }

    void ReportPart(Flight& flight, Attempt& attempt) {
        if (std::exchange(attempt.reported, true)) return;
        flight.inParts = true;
        m_reply.parts.push_back({flight.packet, attempt.timeNs, attempt.rssiDbm, attempt.receiver,
                                 attempt.reason, false});
    }

    void Close(uint64_t uid) {
        Flight& flight = m_flights.at(uid);
        if (flight.inParts) {
            for (Attempt& attempt : flight.attempts) ReportPart(flight, attempt);
            m_reply.parts.push_back({flight.packet, NowNs(), NAN, 0, Reason::delivered, true});
        } else {
            int64_t firstNs = NEVER;
            for (const Attempt& each : flight.attempts) firstNs = std::min(firstNs, each.timeNs);
            m_reply.fates.push_back({flight.packet, firstNs, uint32_t(flight.attempts.size())});
            for (const Attempt& attempt : flight.attempts) {
                m_reply.laterNs.push_back(attempt.timeNs - firstNs);
                m_reply.rssiDbm.push_back(attempt.rssiDbm);
                m_reply.receivers.push_back(attempt.receiver);
                m_reply.reasons.push_back(attempt.reason);
            }
        }
        m_flights.erase(uid);
    }

    const Medium& m_medium;
    std::vector<Station>& m_stations;
    Reply& m_reply;
    std::unordered_map<uint64_t, Flight> m_flights;
    std::vector<bool> m_isData;  // by uid; outlives the flight, as a needless retry does
    std::set<std::pair<int64_t, uint64_t>> m_onAir;  // the end of each data frame, and its uid
    size_t m_broadcastsOnAir = 0;
    bool m_sampleDue = false;
};

}  // namespace skyshoal
