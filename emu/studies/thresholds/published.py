"""ECN thresholds that vendors have published. `emu tune` tries them for comparison; they are not recommendations."""

from emu.studies.schema.study import Thresholds

PUBLISHED = {
    # Cumulus Linux 5.9's guide, "RDMA over Converged Ethernet". Azure Local's files for Dell OS10 have nearly the same.
    "NVIDIA's default": Thresholds(kmin_bytes=150_000, kmax_bytes=1_500_000, pmax=1),
    # sonic-buildimage: qos_config.j2, and the files of the Arista 7060X6 and of the NVIDIA SN4600C.
    "SONiC's default": Thresholds(kmin_bytes=1_048_576, kmax_bytes=2_097_152, pmax=0.05),
    "SONiC on Tomahawk 5": Thresholds(kmin_bytes=131_072, kmax_bytes=262_144, pmax=0.05),
    "SONiC on Spectrum-3": Thresholds(kmin_bytes=2_000_000, kmax_bytes=10_000_000, pmax=0.05),
    # Microsoft's AzureStack_Network_Switch_Config_Generator, for a Nexus 93180.
    "Azure Local on NX-OS": Thresholds(kmin_bytes=307_200, kmax_bytes=307_200, pmax=1),
}
