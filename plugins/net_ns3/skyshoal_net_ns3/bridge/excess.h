// The loss that ns-3's own model leaves out: the world's, shadowing, or that of a model in Python.
#pragma once

#include <ns3/nstime.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "wire.h"

namespace skyshoal {

struct Listener {
    uint32_t station;
    double powerDbm;
    ns3::Time delay;
};

// Asks Skyshoal when a frame first needs a path after a move, so that silence costs nothing.
class ExcessLoss {
  public:
    ExcessLoss(const Options& options, const std::vector<uint16_t>& vehicles, FILE* out)
        : m_asks(options.count("most_gain_db")), m_out(out) {
        if (m_asks) mostGainDb = options.Number("most_gain_db");
        for (uint16_t vehicle : vehicles) m_places.push_back({vehicle, 0, 0, 0});
    }

    // The most by which it can strengthen a signal.
    double mostGainDb = 0;

    void Move(const std::vector<std::array<double, 6>>& states) {
        if (!m_asks) return;
        m_knownDb.clear();
        for (size_t index = 0; index < states.size(); ++index) {
            const auto& state = states[index];
            m_places[index] = {m_places[index].vehicle, state[0], state[1], state[2]};
        }
    }

    // Weakens the listeners' signals, and removes those that end below `floorDbm`.
    void Apply(uint32_t sender, std::vector<Listener>& audience, double floorDbm) {
        if (!m_asks) return;
        auto& knownDb = m_knownDb.try_emplace(sender, m_places.size(), NAN).first->second;
        std::vector<uint32_t> unknown;
        for (const Listener& each : audience) {
            if (std::isnan(knownDb[each.station])) unknown.push_back(each.station);
        }
        if (!unknown.empty()) Ask(sender, unknown, knownDb);
        for (Listener& each : audience) each.powerDbm -= knownDb[each.station];
        const auto tooWeak = [floorDbm](const Listener& each) { return each.powerDbm < floorDbm; };
        audience.erase(std::remove_if(audience.begin(), audience.end(), tooWeak), audience.end());
    }

  private:
    void Ask(uint32_t sender, const std::vector<uint32_t>& stations, std::vector<double>& lossDb) {
        const ReplyHeader header{QUESTION, uint32_t(stations.size() + 1), 0, 0, 0, 0};
        std::fwrite(&header, sizeof header, 1, m_out);
        std::fwrite(&m_places[sender], sizeof(Place), 1, m_out);
        for (uint32_t station : stations) std::fwrite(&m_places[station], sizeof(Place), 1, m_out);
        std::fflush(m_out);
        for (uint32_t station : stations) {
            // Skyshoal closes the pipe when its model has failed, and reports that itself.
            if (std::fread(&lossDb[station], sizeof(double), 1, stdin) != 1) std::_Exit(0);
        }
    }

    bool m_asks;
    FILE* m_out;
    std::vector<Place> m_places;
    std::map<uint32_t, std::vector<double>> m_knownDb;  // by sender, then by receiver
};

}  // namespace skyshoal
