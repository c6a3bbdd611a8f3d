"""A run's EVPN tenants, and their routes."""

from typing import Annotated

from emu.result_schema.keys import Key
from emu.result_schema.stored_model import StoredModel


class EvpnRoute(StoredModel):
    """A route that BGP installed, as read from a leaf's kernel."""

    leaf: Annotated[str, Key("The leaf that learnt the route")]
    type: Annotated[
        int,
        Key(
            "The EVPN route type: 2 for a host's MAC address, or 3 for a VXLAN tunnel endpoint (VTEP) that has the "
            "tenant's VNI"
        ),
    ]
    mac: Annotated[str | None, Key("The host's MAC address. `null` in a route of type 3")]
    host: Annotated[str | None, Key("The host's name. `null` in a route of type 3")]
    vtep: Annotated[str, Key("The address of the VTEP that advertised the route")]
    remote_leaf: Annotated[str, Key("The name of the leaf that is that VTEP")]


class TenantResult(StoredModel):
    """A tenant of a fabric that runs [EVPN](../background/evpn.md)."""

    name: Annotated[str, Key("The tenant's name")]
    vni: Annotated[int, Key("The tenant's VXLAN network identifier (VNI)")]
    hosts: Annotated[list[str], Key("The tenant's hosts")]
    addresses: Annotated[list[str], Key("The IP address of each of those hosts")]
    routes: Annotated[
        list[EvpnRoute] | None, Key("The routes that the leaves learnt. `null` on `sim`, which runs no BGP")
    ]
