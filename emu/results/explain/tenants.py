"""The sentence about EVPN tenants, and the routes that their leaves learnt."""

from collections.abc import Iterator

from emu.result_schema.run import Run
from emu.results.metrics.tenants import MAC_ROUTE_TYPE, VTEP_ROUTE_TYPE
from emu.wording import counted, listed


def explain_tenants(run: Run) -> Iterator[str]:
    if not run.tenants:
        return
    names = listed([f"{tenant.name} (VNI {tenant.vni})" for tenant in run.tenants])
    tenants = f"tenants {names}, which use the same addresses" if len(run.tenants) > 1 else f"tenant {names}"
    tunnels = f"The leaves were VXLAN tunnel endpoints (VTEPs) for the {tenants}."
    if run.tenants[0].routes is None:
        yield f"{tunnels} The sim engine models the tunnels, but runs no BGP."
        return
    route_types = [route.type for tenant in run.tenants for route in tenant.routes or ()]
    stray_frames = int((run.fidelity or {})["stray_frames"])
    yield (
        f"{tunnels} The leaves learnt {counted(route_types.count(MAC_ROUTE_TYPE), 'MAC route')} and "
        f"{counted(route_types.count(VTEP_ROUTE_TYPE), 'VTEP route')} by BGP, and "
        f"{counted(stray_frames, 'frame') if stray_frames else 'no frame'} reached a wrong host."
    )
