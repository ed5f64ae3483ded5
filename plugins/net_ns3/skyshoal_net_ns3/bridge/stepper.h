// Runs ns-3 up to a given time, in a way that leaves no trace in its results.
#pragma once

#include <ns3/object-factory.h>
#include <ns3/scheduler.h>
#include <ns3/simulator.h>

#include <algorithm>
#include <optional>

#include "wire.h"

namespace skyshoal {
using namespace ns3;

inline int64_t NowNs() { return Simulator::Now().GetTimeStep(); }

// An event queue whose stop comes after every other event of its instant. `Simulator::Stop`
// takes its turn by order of scheduling, so results would depend on where the windows fall.
class Stepper : public Scheduler {
  public:
    static TypeId GetTypeId() {
        static TypeId id =
            TypeId("skyshoal::Stepper").SetParent<Scheduler>().AddConstructor<Stepper>();
        return id;
    }

    Stepper() { s_queue = this; }

    static void Install() { Simulator::SetScheduler(ObjectFactory(GetTypeId().GetName())); }

    static void RunThrough(int64_t timeNs) {
        s_queue->m_expectingStop = true;
        Simulator::Stop(TimeStep(std::max<int64_t>(0, timeNs - NowNs())));
        Simulator::Run();
    }

    static int64_t NextEventNs() {
        return s_queue->m_heap.empty() ? NEVER : s_queue->m_heap.front().key.m_ts;
    }

    void Insert(const Event& event) override {
        m_newestUid = event.key.m_uid;
        if (std::exchange(m_expectingStop, false)) {
            m_stop = event;
        } else {
            m_heap.push_back(event);
            std::push_heap(m_heap.begin(), m_heap.end(), std::greater<>());
        }
    }

    bool IsEmpty() const override { return m_heap.empty() && !m_stop; }

    Event PeekNext() const override { return StopIsNext() ? *m_stop : m_heap.front(); }

    Event RemoveNext() override {
        Event next = PeekNext();
        if (StopIsNext()) {
            // ns-3 takes this instant's events up to the current uid to have run, as they have.
            next.key.m_uid = m_newestUid;
            m_stop.reset();
        } else {
            std::pop_heap(m_heap.begin(), m_heap.end(), std::greater<>());
            m_heap.pop_back();
        }
        return next;
    }

    void Remove(const Event& event) override {
        m_heap.erase(std::find(m_heap.begin(), m_heap.end(), event));
        std::make_heap(m_heap.begin(), m_heap.end(), std::greater<>());
    }

  private:
    bool StopIsNext() const {
        return m_stop && (m_heap.empty() || m_heap.front().key.m_ts > m_stop->key.m_ts);
    }

    static inline Stepper* s_queue;
    std::vector<Event> m_heap;
    std::optional<Event> m_stop;
    bool m_expectingStop = false;
    uint32_t m_newestUid = 0;
};

}  // namespace skyshoal
