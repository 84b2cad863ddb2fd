from ipaddress import ip_address, ip_network
from socket import AF_INET
from types import SimpleNamespace

import pytest

from tuppence.web.addresses import AddressRules, is_public

NOT_PUBLIC = """
    0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.1 127.255.0.1 168.63.129.16 169.254.169.254 172.16.0.1 192.0.0.192
    192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:0:a00:1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:7f00:1:: fc00::1 fd00:ec2::254 fe80::1%1 fec0::1 ff02::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_special_addresses_are_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["1.1.1.1", "172.32.0.1", "198.20.0.1", "2606:4700::1111", "64:ff9b::1.1.1.1"])
def test_ordinary_addresses_are_public(address):
    assert is_public(ip_address(address))


def test_an_allowed_network_opens_nothing_else():
    rules = AddressRules(allowed=(ip_network("10.1.2.0/24"),))
    assert rules.permit("wiki.test", ip_address("10.1.2.3"))
    assert not rules.permit("wiki.test", ip_address("10.1.3.3"))
    assert not rules.permit("wiki.test", ip_address("::1"))


def test_fake_addresses_are_permitted_for_names_only():
    rules, fake = AddressRules(fake_ip=True), ip_address("198.18.0.1")
    assert rules.permit("news.test", fake)
    assert not AddressRules().permit("news.test", fake)
    assert not rules.permit("news.test", ip_address("10.0.0.1"))
    assert not any(rules.permit(host, fake) for host in ("198.18.0.1", "0xc6120001", "3323068417", "198.18.1"))


def test_the_servers_own_public_address_is_refused_unless_it_is_allowed(monkeypatch):
    own = ip_address("93.184.216.34")  # Nothing connects to it.
    assert AddressRules().permit("a.test", own)
    monkeypatch.setattr("psutil.net_if_addrs", lambda: {"eth0": [SimpleNamespace(address=str(own), family=AF_INET)]})
    assert not AddressRules().permit("a.test", own)
    assert AddressRules((ip_network(own),)).permit("a.test", own)
