// UDP over the radios. Only routed unicasts and the routing protocols go through ns-3's IP
// stack; a one-hop packet is given the same headers here, which is much cheaper.
#pragma once

#include <ns3/aodv-helper.h>
#include <ns3/aodv-routing-protocol.h>
#include <ns3/arp-cache.h>
#include <ns3/arp-l3-protocol.h>
#include <ns3/dsdv-helper.h>
#include <ns3/dsdv-routing-protocol.h>
#include <ns3/internet-stack-helper.h>
#include <ns3/ipv4-interface.h>
#include <ns3/ipv4-l3-protocol.h>
#include <ns3/olsr-helper.h>
#include <ns3/olsr-routing-protocol.h>
#include <ns3/traffic-control-layer.h>
#include <ns3/udp-header.h>
#include <ns3/udp-l4-protocol.h>
#include <ns3/udp-socket-factory.h>

#include "radio.h"

namespace skyshoal {

class Internet {
  public:
    Internet(const Options& options, Medium& medium, Flights& flights, const Radio& radio)
        : m_medium(medium), m_flights(flights), m_asksForAddresses(options.Number("arp")) {
        flights.patience = radio.longestWait + Seconds(1);
        const std::string& routing = options.at("routing");
        flights.reportsHops = routing != "none";
        if (routing == "aodv") Route<AodvHelper, aodv::RoutingProtocol>();
        if (routing == "olsr") Route<OlsrHelper, olsr::RoutingProtocol>();
        if (routing == "dsdv") Route<DsdvHelper, dsdv::RoutingProtocol>();
        for (const Station& station : medium.stations) {
            station.device->SetReceiveCallback(MakeCallback(&Internet::Receive, this));
        }
    }

    RoutingCost cost{};

    void Send(uint64_t id, uint16_t source, uint16_t destination, Ptr<Packet> packet) {
        const uint32_t index = m_medium.IndexOf(source);
        const Station& station = m_medium.stations[index];
        const uint64_t uid = packet->GetUid();
        m_flights.Open(uid, id, index, destination);
        if (!station.on) return;
        if (destination == EVERYONE) {
            AddHeaders(packet, AddressOf(source), Ipv4Address::GetBroadcast(), id);
            station.device->Send(packet, station.device->GetBroadcast(), IPV4);
        } else if (m_sockets.empty()) {
            AddHeaders(packet, AddressOf(source), AddressOf(destination), id);
            const Station& receiver = m_medium.stations[m_medium.IndexOf(destination)];
            station.device->Send(packet, receiver.device->GetAddress(), IPV4);
        } else if (m_sockets[index]->SendTo(packet, 0,
                                            InetSocketAddress(AddressOf(destination), PORT)) < 0) {
            m_flights.Lost(uid, index, Reason::no_route);
        }
    }

    void WriteRoutesEvery(Time period, Ptr<OutputStreamWrapper> file) {
        for (const Station& station : m_medium.stations) {
            *file->GetStream() << "Vehicle " << station.vehicle << " at "
                               << Simulator::Now().GetSeconds() << " s\n";
            if (auto olsr = station.node->GetObject<olsr::RoutingProtocol>()) {
                WriteOlsrRoutes(*olsr, *file->GetStream());
            } else {
                station.node->GetObject<Ipv4>()->GetRoutingProtocol()->PrintRoutingTable(file);
            }
        }
        file->GetStream()->flush();
        Simulator::Schedule(period, &Internet::WriteRoutesEvery, this, period, file);
    }

  private:
    static constexpr uint16_t PORT = 47474, IPV4 = 0x0800, ARP = 0x0806;

    static Ipv4Address AddressOf(uint16_t vehicle) { return Ipv4Address(0x0A000000u | vehicle); }

    // OLSR's own printer pads the first number of each address, which garbles it.
    static void WriteOlsrRoutes(const olsr::RoutingProtocol& olsr, std::ostream& out) {
        out << "Destination\tNextHop\tHops\n";
        for (const auto& route : olsr.GetRoutingTableEntries()) {
            out << route.destAddr << '\t' << route.nextAddr << '\t' << route.distance << '\n';
        }
        out << '\n';
    }

    template <typename Helper, typename Protocol>
    void Route() {
        InternetStackHelper stack;
        stack.SetIpv6StackInstall(false);
        stack.SetRoutingHelper(Helper());
        TimeValue routeWait;  // OLSR holds nothing back
        for (const Station& station : m_medium.stations) {
            stack.Install(station.node);
            stack.AssignStreams(station.node, station.FirstStream() + 50);
            auto protocol = station.node->GetObject<Protocol>();
            protocol->AssignStreams(station.FirstStream() + 90);
            protocol->GetAttributeFailSafe("MaxQueueTime", routeWait);
            Connect(station);
        }
        auto ip = m_medium.stations.front().node->GetObject<Ipv4L3Protocol>();
        auto arp = ip->GetInterface(1)->GetArpCache();
        const uint64_t requests = 1 + AttributeOf<UintegerValue>(arp, "MaxRetries");
        m_flights.patience += routeWait.Get() + arp->GetWaitReplyTimeout() * requests;
    }

    void Connect(const Station& station) {
        const uint32_t index = station.node->GetId();
        auto ip = station.node->GetObject<Ipv4L3Protocol>();
        const uint32_t interface = ip->AddInterface(station.device);
        ip->AddAddress(interface, {AddressOf(station.vehicle), Ipv4Mask("255.255.0.0")});
        ip->SetMetric(interface, 1);
        ip->SetUp(interface);
        m_sockets.push_back(Socket::CreateSocket(station.node, UdpSocketFactory::GetTypeId()));
        m_sockets.back()->Bind(InetSocketAddress(Ipv4Address::GetAny(), PORT));
        m_sockets.back()->SetRecvCallback(
            Callback<void, Ptr<Socket>>([](Ptr<Socket> socket) { socket->Recv(); }));

        m_vehicleAt[KeyOf(station.device->GetAddress())] = station.vehicle;
        Trace<Ptr<const Packet>, Ptr<Ipv4>, uint32_t>(
            ip, "Tx", [=](Ptr<const Packet> packet, auto, uint32_t through) {
                if (through == interface) Count(*packet, m_medium.stations[index]);
            });

        using Why = Ipv4L3Protocol::DropReason;
        Trace<const Ipv4Header&, Ptr<const Packet>, Why, Ptr<Ipv4>, uint32_t>(
            ip, "Drop", [=](const Ipv4Header&, Ptr<const Packet> packet, Why why, auto, auto) {
                bool looped = why == Ipv4L3Protocol::DROP_TTL_EXPIRED;
                m_flights.Lost(packet->GetUid(), index,
                               looped ? Reason::ttl_expired : Reason::no_route);
            });
        auto unresolved = [=](Ptr<const Packet> packet) {
            m_flights.Lost(packet->GetUid(), index, Reason::no_arp);
        };
        Trace<Ptr<const Packet>>(station.node->GetObject<ArpL3Protocol>(), "Drop", unresolved);
        Trace<Ptr<const Packet>>(ip->GetInterface(interface)->GetArpCache(), "Drop", unresolved);
    }

    void Count(const Packet& packet, const Station& sender) {
        if (!sender.on) return;
        Ipv4Header header;
        packet.PeekHeader(header);
        const uint32_t udpBytes = header.GetFragmentOffset() ? 0 : UdpHeader().GetSerializedSize();
        const uint32_t bytes = header.GetPayloadSize() - udpBytes;
        if (!m_flights.IsData(packet.GetUid())) {
            ++cost.controlPackets;
            cost.controlBytes += bytes;
        } else if (header.GetSource() != AddressOf(sender.vehicle)) {
            ++cost.relayedPackets;
            cost.relayedBytes += bytes;
        }
    }

    // A device's address and a frame's source may differ in type, though not in their last bytes.
    static uint16_t KeyOf(const Address& address) {
        uint8_t bytes[Address::MAX_SIZE];
        const uint32_t size = address.CopyTo(bytes);
        return bytes[size - 2] << 8 | bytes[size - 1];
    }

    // In place of ARP. A next hop is always a vehicle that has been heard, so this is enough, and
    // keeps the caches short: ns-3 searches them through for every packet.
    void LearnAddress(Ptr<Node> node, const Address& from) {
        const auto cache = node->GetObject<Ipv4L3Protocol>()->GetInterface(1)->GetArpCache();
        const uint16_t vehicle = m_vehicleAt.at(KeyOf(from));
        if (cache->Lookup(AddressOf(vehicle))) return;
        ArpCache::Entry* entry = cache->Add(AddressOf(vehicle));
        entry->SetMacAddress(from);
        entry->MarkPermanent();
    }

    static void AddHeaders(Ptr<Packet> packet, Ipv4Address from, Ipv4Address to, uint64_t id) {
        UdpHeader udp;
        Ipv4Header ip;
        if (Node::ChecksumEnabled()) {
            udp.EnableChecksums();
            udp.InitializeChecksum(from, to, UdpL4Protocol::PROT_NUMBER);
            ip.EnableChecksum();
        }
        udp.SetSourcePort(PORT);
        udp.SetDestinationPort(PORT);
        packet->AddHeader(udp);
        ip.SetSource(from);
        ip.SetDestination(to);
        ip.SetProtocol(UdpL4Protocol::PROT_NUMBER);
        ip.SetPayloadSize(packet->GetSize());
        ip.SetIdentification(id);
        ip.SetTtl(1);
        packet->AddHeader(ip);
    }

    bool Receive(Ptr<NetDevice> device, Ptr<const Packet> packet, uint16_t protocol,
                 const Address& from) {
        const Ptr<Node> node = device->GetNode();
        if (m_flights.Received(packet->GetUid(), node->GetId()) || m_sockets.empty()) return true;
        if (!m_asksForAddresses) LearnAddress(node, from);
        if (!protocol) {  // an 802.15.4 frame does not say; an ARP message starts with a zero
            uint8_t first = 0;
            packet->CopyData(&first, 1);
            protocol = first ? IPV4 : ARP;
        }
        node->GetObject<TrafficControlLayer>()->Receive(
            device, packet, protocol, from, device->GetAddress(), NetDevice::PACKET_HOST);
        return true;
    }

    Medium& m_medium;
    Flights& m_flights;
    const bool m_asksForAddresses;
    std::map<uint16_t, uint16_t> m_vehicleAt;  // by `KeyOf` its device's address
    std::vector<Ptr<Socket>> m_sockets;  // empty without routing
};

}  // namespace skyshoal
