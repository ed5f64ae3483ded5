// 802.15.4 at 2.4 GHz, with unslotted CSMA-CA and acknowledgements.
#pragma once

#include <ns3/lr-wpan-helper.h>
#include <ns3/lr-wpan-mac-header.h>
#include <ns3/lr-wpan-net-device.h>
#include <ns3/lr-wpan-spectrum-signal-parameters.h>
#include <ns3/lr-wpan-spectrum-value-helper.h>
#include <ns3/packet-burst.h>
#include <ns3/single-model-spectrum-channel.h>

#include "radio.h"

namespace skyshoal {

class Wpan : public Radio {
  public:
    Wpan(const Options& options, Medium& medium, Flights& flights)
        : m_medium(medium),
          m_flights(flights),
          m_powerDbm(options.Number("power_dbm")),
          m_floorDbm(options.Number("sensitivity_dbm")),
          m_transceivers(medium.stations.size()) {
        constexpr uint32_t firstChannel = 11, emptyFrameBytes = 6 + 9 + HEADER_BYTES + 2;
        const uint32_t queue = options.Number("queue");
        auto channel = CreateObject<Channel>();
        channel->radio = this;
        for (Station& station : medium.stations) {
            auto device = CreateObject<LrWpanNetDevice>();
            device->SetChannel(channel);
            station.node->AddDevice(station.device = device);
            device->SetAddress(Mac16Address::Allocate());
            device->GetPhy()->SetTxPowerSpectralDensity(
                LrWpanSpectrumValueHelper().CreateTxPowerSpectralDensity(m_powerDbm, firstChannel));
            device->GetMac()->SetTxQMaxSize(queue);
            device->AssignStreams(station.FirstStream());
            Watch(device, station.node->GetId());
        }
        nsPerByte = 32'000;
        shortestNs = emptyFrameBytes * nsPerByte;
        longestWait = MilliSeconds(200) * queue;  // four tries, each after the longest backoff
    }

    void Capture(const Station& station, const std::string& file) override {
        m_helper.EnablePcap(file, station.device, false, true);
    }

  private:
    struct Channel : SingleModelSpectrumChannel {
        void StartTx(Ptr<SpectrumSignalParameters> signal) override { radio->Transmit(signal); }
        Wpan* radio;
    };

    struct Transceiver {
        Ptr<LrWpanPhy> phy;
        Time sendingUntil, hearingUntil;
        Reason macFailure = Reason::retries_spent;
        Reason phyFailure = Reason::phy_error;
    };

    void Watch(Ptr<LrWpanNetDevice> device, uint32_t station) {
        Transceiver* self = &m_transceivers[station];
        self->phy = device->GetPhy();
        auto mac = device->GetMac();
        m_stationAt[mac->GetShortAddress()] = station;
        mac->SetMcpsDataConfirmCallback(McpsDataConfirmCallback([=](McpsDataConfirmParams result) {
            self->macFailure = Translate(result.m_status);
        }));
        Trace<Ptr<const Packet>>(mac, "MacTxEnqueue", [=](Ptr<const Packet> packet) {
            m_flights.Queued(packet->GetUid(), station);
        });
        // The trace names the packet and the confirmation gives the cause, in either order.
        Trace<Ptr<const Packet>>(mac, "MacTxDrop", [=](Ptr<const Packet> packet) {
            Simulator::ScheduleNow(&Wpan::Dropped, this, packet->GetUid(), station);
        });
        // An acknowledgement has no address, so another's can pass for one's own.
        Trace<Ptr<const Packet>>(mac, "MacTxOk", [=](Ptr<const Packet> packet) {
            m_flights.Lost(packet->GetUid(), station, Reason::phy_error);
        });
        Trace<Ptr<const Packet>>(self->phy, "PhyRxDrop", [=](Ptr<const Packet> packet) {
            m_flights.Missed(packet->GetUid(), station, self->phyFailure);
        });
    }

    void Dropped(uint64_t uid, uint32_t station) {
        m_flights.Lost(uid, station, m_transceivers[station].macFailure);
    }

    void Transmit(Ptr<SpectrumSignalParameters> signal) {
        const uint32_t sender = signal->txPhy->GetDevice()->GetNode()->GetId();
        m_transceivers[sender].sendingUntil = Simulator::Now() + signal->duration;
        const auto& audience = m_medium.Audience(sender, m_powerDbm, m_floorDbm);
        for (const Listener& listener : audience) {
            if (!m_medium.stations[listener.station].on) continue;
            auto heard = signal->Copy();
            *heard->psd *= std::pow(10, (listener.powerDbm - m_powerDbm) / 10);
            Simulator::ScheduleWithContext(listener.station, listener.delay, &Wpan::Hear, this,
                                           listener.station, heard);
        }
        auto frame = FrameOf(signal);
        LrWpanMacHeader header;
        frame->PeekHeader(header);
        if (header.IsData()) {
            if (auto to = m_stationAt.find(header.GetShortDstAddr()); to != m_stationAt.end()) {
                m_flights.Addressed(frame->GetUid(), to->second);
            }
            m_flights.Transmitted(frame->GetUid(), sender, frame->GetSize(), signal->duration,
                                  audience, 0);
        }
    }

    // The PHY's trace has no reason, but a frame refused at its start found the radio busy.
    void Hear(uint32_t station, Ptr<SpectrumSignalParameters> signal) {
        Transceiver& self = m_transceivers[station];
        bool sending = Simulator::Now() < self.sendingUntil;
        self.phyFailure = sending ? Reason::half_duplex : Reason::collision;
        if (sending || Simulator::Now() < self.hearingUntil) {
            // Some releases fire no trace for such a frame. A delivery still overrides this.
            m_flights.Missed(FrameOf(signal)->GetUid(), station, self.phyFailure);
        }
        self.hearingUntil = std::max(self.hearingUntil, Simulator::Now() + signal->duration);
        self.phy->StartRx(signal);
        self.phyFailure = Reason::phy_error;
    }

    static Ptr<Packet> FrameOf(Ptr<SpectrumSignalParameters> signal) {
        return *DynamicCast<LrWpanSpectrumSignalParameters>(signal)->packetBurst->Begin();
    }

    static Reason Translate(WpanStatus status) {
        switch (status) {
        case WPAN_QUEUE_FULL:
            return Reason::queue_full;
        case WPAN_CHANNEL_BUSY:
            return Reason::channel_busy;
        case WPAN_NO_ACK:
            return Reason::retries_spent;
        default:
            return Reason::phy_error;
        }
    }

    Medium& m_medium;
    Flights& m_flights;
    double m_powerDbm, m_floorDbm;
    std::vector<Transceiver> m_transceivers;
    std::map<Mac16Address, uint32_t> m_stationAt;
    LrWpanHelper m_helper;
};

}  // namespace skyshoal
