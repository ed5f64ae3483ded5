// 802.11 in ad hoc mode, at a constant rate.
#pragma once

#include <ns3/frame-exchange-manager.h>
#include <ns3/wifi-mac-queue.h>
#include <ns3/wifi-mac.h>
#include <ns3/wifi-net-device.h>
#include <ns3/wifi-psdu.h>
#include <ns3/wifi-utils.h>

#include "radio.h"

namespace skyshoal {

// ns-3's Yans PHY, except that its frames travel through the `Medium`.
class WifiTransceiver : public DivertedWifiPhy {
  public:
    static TypeId GetTypeId() {
        static TypeId id = TypeId("skyshoal::WifiTransceiver")
                               .SetParent<YansWifiPhy>()
                               .AddConstructor<WifiTransceiver>();
        return id;
    }

    void Hear(Ptr<const WifiPpdu> frame, double powerDbm, Time airtime) {
        StartReceiving(this, frame, DbmToW(powerDbm + GetRxGain()), airtime);
    }
};

class Wifi : public Radio {
  public:
    Wifi(const Options& options, Medium& medium, Flights& flights)
        : m_medium(medium), m_flights(flights) {
        static const std::map<std::string, WifiStandard> standards{
            {"802.11a", WIFI_STANDARD_80211a},
            {"802.11b", WIFI_STANDARD_80211b},
            {"802.11g", WIFI_STANDARD_80211g},
            {"802.11n", WIFI_STANDARD_80211n}};
        WifiHelper wifi;
        wifi.SetStandard(standards.at(options.at("standard")));
        wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager");
        wifi.DisableFlowControl();  // so that the MAC's queue is the only one
        if (!options.Number("preamble_detection")) m_helper.DisablePreambleDetectionModel();
        WifiMacHelper adHoc;
        adHoc.SetType("ns3::AdhocWifiMac");
        for (Station& station : medium.stations) {
            station.device = wifi.Install(m_helper, adHoc, station.node).Get(0);
            wifi.AssignStreams(station.device, station.FirstStream());
            Watch(DynamicCast<WifiNetDevice>(station.device), station.node->GetId());
        }
        Measure(DynamicCast<WifiNetDevice>(medium.stations.front().device));
    }

    void Capture(const Station& station, const std::string& file) override {
        m_helper.EnablePcap(file, station.device, false, true);
    }

  private:
    struct PhyHelper : WifiPhyHelperOfType {
        PhyHelper() : WifiPhyHelperOfType(WifiTransceiver::GetTypeId()) {
            SetChannel(CreateObject<YansWifiChannel>());
            SetPcapDataLinkType(DLT_IEEE802_11_RADIO);
        }
    };

    void Watch(Ptr<WifiNetDevice> device, uint32_t station) {
        auto phy = DynamicCast<WifiTransceiver>(device->GetPhy());
        m_phys.push_back(PeekPointer(phy));
        m_stationAt[device->GetMac()->GetAddress()] = station;
        phy->transmit = [=](Ptr<const WifiPpdu> frame) { Transmit(station, frame); };
        // The MAC does nothing with a broadcast but copy it upwards, so the agents' can skip it.
        phy->SetReceiveOkCallback(RxOkCallback(
            [this, station, mac = PeekPointer(device->GetMac()->GetFrameExchangeManager())](
                Ptr<const WifiPsdu> frame, RxSignalInfo signal, const WifiTxVector& vector,
                const std::vector<bool>& intact) {
                const WifiMpdu& first = **frame->begin();
                const uint64_t uid = first.GetPacket()->GetUid();
                if (first.GetHeader().GetAddr1().IsGroup() && m_flights.IsData(uid)) {
                    m_flights.Received(uid, station);
                } else {
                    mac->Receive(frame, signal, vector, intact);
                }
            }));
        Trace<Ptr<const Packet>, WifiPhyRxfailureReason>(
            phy, "PhyRxDrop", [=](Ptr<const Packet> packet, WifiPhyRxfailureReason why) {
                m_flights.Missed(packet->GetUid(), station, Translate(why));
            });
        // A full queue refuses a packet without any trace, so see whether it got in.
        WifiMacQueue* queue = PeekPointer(QueueOf(device));
        Trace<Ptr<const Packet>>(device->GetMac(), "MacTx", [=](Ptr<const Packet> packet) {
            if (queue->GetNPackets() < queue->GetMaxSize().GetValue()) return;
            Simulator::ScheduleNow(&Flights::LostUnlessQueued, &m_flights, packet->GetUid(),
                                   station);
        });
        Trace<Ptr<const WifiMpdu>>(queue, "Enqueue", [=](Ptr<const WifiMpdu> mpdu) {
            m_flights.Queued(mpdu->GetPacket()->GetUid(), station);
        });
        // Pushed out by a newer frame, unless the MAC gives a reason of its own in this instant.
        Trace<Ptr<const WifiMpdu>>(queue, "Drop", [=](Ptr<const WifiMpdu> mpdu) {
            Simulator::ScheduleNow(&Flights::Lost, &m_flights, mpdu->GetPacket()->GetUid(), station,
                                   Reason::queue_full);
        });
        Trace<WifiMacDropReason, Ptr<const WifiMpdu>>(
            device->GetMac(), "DroppedMpdu", [=](WifiMacDropReason why, Ptr<const WifiMpdu> mpdu) {
                ForEachPacket(mpdu, [&](uint64_t uid, uint32_t) {
                    m_flights.Lost(uid, station, Translate(why));
                });
            });
    }

    void Measure(Ptr<WifiNetDevice> device) {
        constexpr uint32_t emptyFrameBytes = 24 + 8 + HEADER_BYTES + 4;  // MAC, LLC, and FCS
        auto phy = device->GetPhy();
        auto rates = device->GetRemoteStationManager();
        shortestNs = NEVER;
        nsPerByte = INFINITY;
        for (WifiMode mode :
             {AttributeOf<WifiModeValue>(rates, "DataMode"), rates->GetNonUnicastMode()}) {
            WifiTxVector vector;
            vector.SetMode(mode);
            vector.SetChannelWidth(WidthMhz(*phy, mode));
            vector.SetPreambleType(GetPreambleForTransmission(mode.GetModulationClass(),
                                                              phy->GetShortPhyPreambleSupported()));
            // These only ever shorten a frame, and the user may have turned them on.
            if (mode.GetModulationClass() == WIFI_MOD_CLASS_HT) {
                vector.SetGuardInterval(ShortGuardInterval());
                vector.SetNss(mode.GetMcsValue() / 8 + 1);
            }
            Time airtime = WifiPhy::CalculateTxDuration(emptyFrameBytes, vector, phy->GetPhyBand());
            // Less one OFDM symbol, whose padding the first bytes of payload ride in for free.
            shortestNs = std::min(shortestNs, (airtime - MicroSeconds(4)).GetTimeStep());
            nsPerByte = std::min(nsPerByte, 8e9 / mode.GetDataRate(vector));
        }
        bool fragments = rates->GetFragmentationThreshold() < device->GetMtu() + 36u;
        wholeFrames = !device->GetMac()->GetQosSupported() && !fragments;
        longestWait = QueueOf(device)->GetMaxDelay();
    }

    static Ptr<WifiMacQueue> QueueOf(Ptr<WifiNetDevice> device) {
        auto mac = device->GetMac();
        return mac->GetTxopQueue(mac->GetQosSupported() ? AC_BE : AC_BE_NQOS);
    }

    void Transmit(uint32_t sender, Ptr<const WifiPpdu> frame) {
        WifiTransceiver& phy = *m_phys[sender];
        double powerDbm = phy.GetTxPowerForTransmission(frame) + phy.GetTxGain();
        // The sensitivity is stated for 20 MHz. All stations have the same radio.
        double floorDbm =
            phy.GetRxSensitivity() - phy.GetRxGain() + RatioToDb(WidthMhz(*frame) / 20);
        const Time airtime = frame->GetTxDuration();
        const auto& audience = m_medium.Audience(sender, powerDbm, floorDbm);
        for (const Listener& listener : audience) {
            if (!m_medium.stations[listener.station].on) continue;
            Simulator::ScheduleWithContext(listener.station, listener.delay, &WifiTransceiver::Hear,
                                           m_phys[listener.station], frame, listener.powerDbm,
                                           airtime);
        }
        for (const auto& mpdu : *frame->GetPsdu()) {
            if (!mpdu->GetHeader().IsData()) continue;
            const Mac48Address to = mpdu->GetHeader().GetAddr1();
            ForEachPacket(mpdu, [&](uint64_t uid, uint32_t bytes) {
                if (!to.IsGroup()) m_flights.Addressed(uid, m_stationAt.at(to));
                m_flights.Transmitted(uid, sender, bytes, airtime, audience, phy.GetRxGain());
            });
        }
    }

    // An A-MSDU holds several packets in one frame.
    template <typename Function>
    static void ForEachPacket(Ptr<const WifiMpdu> mpdu, Function function) {
        if (mpdu->begin() == mpdu->end()) function(mpdu->GetPacket()->GetUid(), mpdu->GetSize());
        for (const auto& [packet, header] : *mpdu) {
            function(packet->GetUid(), packet->GetSize() + header.GetSerializedSize());
        }
    }

    static Reason Translate(WifiPhyRxfailureReason why) {
        if (LostToOwnTransmission(why)) return Reason::half_duplex;
        switch (why) {
        case RXING:
        case BUSY_DECODING_PREAMBLE:
        case PREAMBLE_DETECTION_PACKET_SWITCH:
        case FRAME_CAPTURE_PACKET_SWITCH:
            return Reason::collision;
        case PREAMBLE_DETECT_FAILURE:
            return Reason::weak_signal;
        default:
            return Reason::phy_error;
        }
    }

    static Reason Translate(WifiMacDropReason why) {
        switch (why) {
        case WIFI_MAC_DROP_FAILED_ENQUEUE:
            return Reason::queue_full;
        case WIFI_MAC_DROP_REACHED_RETRY_LIMIT:
            return Reason::retries_spent;
        default:
            return Reason::queue_timeout;
        }
    }

    Medium& m_medium;
    Flights& m_flights;
    PhyHelper m_helper;
    std::vector<WifiTransceiver*> m_phys;
    std::map<Mac48Address, uint32_t> m_stationAt;
};

}  // namespace skyshoal
