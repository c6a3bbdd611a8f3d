"""The tenants of a run, with the routes that BGP gave their leaves."""

from collections.abc import Iterator

from emu.plan.model import Plan, TenantPlan
from emu.recording.model import Recording
from emu.result_schema.fabric import EvpnRoute, TenantResult
from emu.result_schema.result import Run
from emu.wire.addresses import tenant_ip, tenant_mac, vtep_ip
from emu.wording import counted, listed

_MAC_ROUTE, _VTEP_ROUTE = 2, 3  # EVPN's route types


def tenant_results(plan: Plan, recording: Recording) -> list[TenantResult]:
    return [
        TenantResult(
            name=tenant.name,
            vni=tenant.vni,
            hosts=list(tenant.hosts),
            addresses=[tenant_ip(plan, host) for host in tenant.hosts],
            routes=_routes(plan, tenant, recording),
        )
        for tenant in plan.tenants
    ]


def _routes(plan: Plan, tenant: TenantPlan, recording: Recording) -> list[EvpnRoute] | None:
    if recording.learnt_routes is None:
        return None
    leaves = {vtep_ip(plan, switch.name): switch.name for switch in plan.switches}
    hosts = {tenant_mac(plan, host): host for host in tenant.hosts}
    return [
        EvpnRoute(
            leaf=route.leaf,
            type=_VTEP_ROUTE if route.mac is None else _MAC_ROUTE,
            mac=route.mac,
            host=hosts.get(route.mac or ""),
            vtep=route.vtep,
            remote_leaf=leaves[route.vtep],
        )
        for route in recording.learnt_routes
        if route.vni == tenant.vni
    ]


def tenant_sentences(run: Run) -> Iterator[str]:
    if not run.tenants:
        return
    names = listed([f"{tenant.name} (VNI {tenant.vni})" for tenant in run.tenants])
    carried = f"The leaves were VTEPs for {names}" + ", which use the same addresses" * (len(run.tenants) > 1)
    if run.tenants[0].routes is None:
        yield f"{carried}; sim models the tunnels, and runs no BGP."
        return
    types = [route.type for tenant in run.tenants for route in tenant.routes or ()]
    strays = int((run.fidelity or {})["stray_frames"])
    yield (
        f"{carried}; they learnt {counted(types.count(_MAC_ROUTE), 'MAC route')} and "
        f"{counted(types.count(_VTEP_ROUTE), 'VTEP route')} by BGP, and "
        f"{counted(strays, 'frame') if strays else 'no frame'} reached a wrong host."
    )
