// Everything that differs between the releases of ns-3 from 3.37 on.
// The build defines NS3_RELEASE, which is 43 for ns-3.43.
#pragma once

#include <ns3/lr-wpan-mac.h>
#include <ns3/mobility-model.h>
#include <ns3/wifi-ppdu.h>
#include <ns3/yans-wifi-helper.h>
#include <ns3/yans-wifi-phy.h>

#include <functional>

namespace skyshoal {
using namespace ns3;

// The base of a mobility model `Self`, which later releases must be able to copy.
template <typename Self>
class CopyableMobility : public MobilityModel {
#if NS3_RELEASE >= 46
    Ptr<MobilityModel> Copy() const override {
        return CreateObject<Self>(static_cast<const Self&>(*this));
    }
#endif
};

// A Yans PHY that hands each frame to `transmit`, and not to its channel.
class DivertedWifiPhy : public YansWifiPhy {
  public:
#if NS3_RELEASE >= 38
    void StartTx(Ptr<const WifiPpdu> frame) override { transmit(frame); }
#else
    void StartTx(Ptr<const WifiPpdu> frame, const WifiTxVector&) override { transmit(frame); }
#endif

    std::function<void(Ptr<const WifiPpdu>)> transmit;
};

class WifiPhyHelperOfType : public YansWifiPhyHelper {
  public:
#if NS3_RELEASE >= 40
    explicit WifiPhyHelperOfType(TypeId type) { m_phys.at(0).SetTypeId(type); }
#else
    explicit WifiPhyHelperOfType(TypeId type) { m_phy.at(0).SetTypeId(type); }
#endif
};

// Yans has no spectrum, and files all power under one band whose edges are zero.
inline RxPowerWattPerChannelBand InYansBand(double watts) {
#if NS3_RELEASE >= 43
    return {{WifiSpectrumBandInfo{{{0, 0}}, {{0, 0}}}, watts}};
#elif NS3_RELEASE >= 39
    return {{WifiSpectrumBandInfo{{0, 0}, {0, 0}}, watts}};
#else
    return {{WifiSpectrumBand{0, 0}, watts}};
#endif
}

// As ns-3's own channel does it: later releases let the instant's other events go first.
inline void StartReceiving(WifiPhy* phy, Ptr<const WifiPpdu> frame, double watts, Time airtime) {
    auto start = [=, power = InYansBand(watts)]() mutable {
        phy->StartReceivePreamble(frame, power, airtime);
    };
#if NS3_RELEASE >= 48
    Simulator::ScheduleNow(start);
#else
    start();
#endif
}

// Whether a frame was lost because the receiver itself was sending.
inline bool LostToOwnTransmission(WifiPhyRxfailureReason why) {
#if NS3_RELEASE >= 42
    if (why == SIGNAL_DETECTION_ABORTED_BY_TX) return true;
#endif
    return why == TXING || why == RECEPTION_ABORTED_BY_TX;
}

inline double WidthMhz(const WifiPpdu& frame) {
#if NS3_RELEASE >= 40
    return frame.GetTxChannelWidth();
#else
    return frame.GetTransmissionChannelWidth();
#endif
}

inline double WidthMhz(const WifiPhy& phy, WifiMode mode) {
#if NS3_RELEASE >= 38
    return phy.GetTxBandwidth(mode);
#else
    return GetChannelWidthForTransmission(mode, phy.GetChannelWidth());
#endif
}

#if NS3_RELEASE >= 43
inline Time ShortGuardInterval() { return NanoSeconds(400); }
#else
inline uint16_t ShortGuardInterval() { return 400; }
#endif

#if NS3_RELEASE >= 42
using namespace lrwpan;
using WpanStatus = MacStatus;
#elif NS3_RELEASE >= 41
using WpanStatus = LrWpanMacStatus;
#else
using WpanStatus = LrWpanMcpsDataConfirmStatus;
#endif

#if NS3_RELEASE >= 41
constexpr auto WPAN_QUEUE_FULL = WpanStatus::TRANSACTION_OVERFLOW;
constexpr auto WPAN_CHANNEL_BUSY = WpanStatus::CHANNEL_ACCESS_FAILURE;
constexpr auto WPAN_NO_ACK = WpanStatus::NO_ACK;
#else
constexpr auto WPAN_QUEUE_FULL = IEEE_802_15_4_TRANSACTION_OVERFLOW;
constexpr auto WPAN_CHANNEL_BUSY = IEEE_802_15_4_CHANNEL_ACCESS_FAILURE;
constexpr auto WPAN_NO_ACK = IEEE_802_15_4_NO_ACK;
#endif

}  // namespace skyshoal
