"""Decides which addresses a stranger's link may lead to."""

import socket
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address

FAKE_IPS = ip_network("198.18.0.0/15")
NAT64 = ip_network("64:ff9b::/96")
IPV6_UNICAST = ip_network("2000::/3")
# The workspace's proxy refuses these too. Python's `is_global` lets some of them pass.
# 168.63.129.16 is Azure's channel to the host.
NOT_PUBLIC_RANGES = """0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16 169.254.0.0/16
    172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3
    ::/127 64:ff9b::/32 2002::/16 3fff::/20 fc00::/7 fe80::/9 ff00::/8"""
NOT_PUBLIC = [ip_network(network) for network in NOT_PUBLIC_RANGES.split()]


def is_public(address: Address) -> bool:
    if address in NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in IPV6_UNICAST:
        return False
    return address.is_global and not any(address in network for network in NOT_PUBLIC)


@dataclass(frozen=True)
class AddressRules:
    """Public addresses, and the exceptions that the owner made."""

    allowed: tuple[IPv4Network | IPv6Network, ...] = ()
    fake_ip: bool = False

    def permit(self, host: str, address: Address) -> bool:
        """Whether we may connect to `address`, to which `host` resolved."""
        if self.fake_ip and address in FAKE_IPS:
            # A bare number in this range could stand for any name, or be the proxy itself.
            return not _is_numeric(host)
        if any(address in network for network in self.allowed):
            return True
        return is_public(address) and address not in own_addresses()


def own_addresses() -> set[Address]:
    """This machine's addresses. A request to one would pass by the firewall."""
    import psutil  # type: ignore[import-untyped]

    return {
        ip_address(each.address.partition("%")[0])
        for card in psutil.net_if_addrs().values()
        for each in card
        if each.family in (socket.AF_INET, socket.AF_INET6)
    }


def _is_numeric(host: str) -> bool:
    try:
        socket.inet_aton(host)  # It knows the octal, hexadecimal and short spellings.
    except OSError:
        return False
    return True
