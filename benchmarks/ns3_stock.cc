// Stock ns-3 for benchmarks/ns3.py: its usual helpers, channel and UDP sockets, running freely,
// with the radio of the `ub-anc` profile.
//
// Arguments: the RNG run, the seconds to simulate, and the payload's bytes. Standard input has a
// line for each node: x, y, z and the nanosecond of its first broadcast, which repeats at 10 Hz.
// Prints how many packets each node received.

#include <ns3/double.h>
#include <ns3/internet-stack-helper.h>
#include <ns3/ipv4-address-helper.h>
#include <ns3/mobility-helper.h>
#include <ns3/mobility-model.h>
#include <ns3/rng-seed-manager.h>
#include <ns3/simulator.h>
#include <ns3/string.h>
#include <ns3/udp-socket-factory.h>
#include <ns3/yans-wifi-helper.h>

#include <iostream>

using namespace ns3;

constexpr uint16_t PORT = 9;

void Broadcast(Ptr<Socket> socket, uint32_t bytes) {
    socket->SendTo(Create<Packet>(bytes), 0, InetSocketAddress(Ipv4Address::GetBroadcast(), PORT));
    Simulator::Schedule(MilliSeconds(100), Broadcast, socket, bytes);
}

void Count(uint64_t* received, Ptr<Socket> socket) {
    while (socket->Recv()) ++*received;
}

int main(int, char** arguments) {
    RngSeedManager::SetRun(std::stoull(arguments[1]));
    NodeContainer nodes;
    std::vector<Time> firsts;
    Vector place;
    for (int64_t firstNs; std::cin >> place.x >> place.y >> place.z >> firstNs;) {
        auto node = CreateObject<Node>();
        MobilityHelper().Install(node);
        node->GetObject<MobilityModel>()->SetPosition(place);
        nodes.Add(node);
        firsts.push_back(NanoSeconds(firstNs));
    }

    YansWifiPhyHelper phy;
    phy.SetChannel(YansWifiChannelHelper::Default().Create());
    phy.Set("TxGain", DoubleValue(1));
    phy.Set("RxGain", DoubleValue(-10));
    phy.Set("RxSensitivity", DoubleValue(-96.414));
    phy.DisablePreambleDetectionModel();
    WifiHelper wifi;
    wifi.SetStandard(WIFI_STANDARD_80211b);
    const StringValue mode("DsssRate1Mbps");
    wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager", "DataMode", mode, "ControlMode",
                                 mode, "NonUnicastMode", mode);
    WifiMacHelper mac;
    mac.SetType("ns3::AdhocWifiMac");
    NetDeviceContainer devices = wifi.Install(phy, mac, nodes);
    InternetStackHelper stack;
    stack.SetIpv6StackInstall(false);
    stack.Install(nodes);
    Ipv4AddressHelper("10.0.0.0", "255.255.0.0").Assign(devices);

    std::vector<uint64_t> received(nodes.GetN());
    for (uint32_t index = 0; index < nodes.GetN(); ++index) {
        // The same random streams as the bridge gives this vehicle, so the same backoffs.
        wifi.AssignStreams(devices.Get(index), 100 * (index + 1));
        auto socket = Socket::CreateSocket(nodes.Get(index), UdpSocketFactory::GetTypeId());
        socket->SetAllowBroadcast(true);
        socket->Bind(InetSocketAddress(Ipv4Address::GetAny(), PORT));
        socket->SetRecvCallback(MakeBoundCallback(Count, &received[index]));
        Simulator::ScheduleWithContext(index, firsts[index], Broadcast, socket,
                                       uint32_t(std::stoul(arguments[3])));
    }
    Simulator::Stop(Seconds(std::stod(arguments[2])));
    Simulator::Run();
    for (uint64_t count : received) std::cout << count << '\n';
}
