"""A NIC's traffic class, TOS and mlnx_qos state decide RoCE's DSCP and priority."""

import pytest

from tests.support.common import incast, printed, saved
from tests.support.configs import sonic

DRIVER_TCLASS = "/sys/class/infiniband/mlx5_0/tc/1/traffic_class"
CM_TOS = "/sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos"
MLNX_QOS_OUTPUT = """\
root@gpu1:~# mlnx_qos -i eth0
DCBX mode: OS controlled
Priority trust state: dscp
dscp2prio mapping:
\tprio:3 dscp:31,30,29,28,27,26,25,24,
\tprio:4 dscp:44,
default priority:
Receive buffer size (bytes): 130944,130944,0,0,0,0,0,0,max_buffer_size=4151520
Cable len: 7
PFC configuration:
\tpriority    0   1   2   3   4   5   6   7
\tenabled     0   0   0   0   1   0   0   0
\tbuffer      0   0   0   0   1   0   0   0
tc: 1 ratelimit: unlimited, tsa: vendor
\t priority:  0
"""


def import_nic(text):
    return printed("import", saved(f"{text}\n", "nic.txt"))


def classes_finding(text, *arguments, status=0):
    files = (
        "--switch-config",
        sonic(dscps={"26": "3", "3": "3", "48": "6"}),
        "--nic-config",
        saved(f"{text}\n", "nic.txt"),
    )
    stored = printed("check", saved(incast(size=1)), "--formulas-only", *files, *arguments, status=status)
    return next(finding for finding in stored["checks"] if finding["name"] == "classes"), stored["imports"][-1]


@pytest.mark.parametrize(
    "text",
    [
        f"echo 162 > {DRIVER_TCLASS}",
        f"echo 162|sudo tee {DRIVER_TCLASS}",
        f'sudo sh -c "echo 0xa2 > {DRIVER_TCLASS}"',
        "TOS=162\nfor d in mlx5_0 mlx5_1; do\n  echo $TOS > /sys/class/infiniband/$d/tc/1/traffic_class\ndone",
        f"root@gpu1:~# cat {DRIVER_TCLASS}\nGlobal tclass=162",
        f"{DRIVER_TCLASS}:Global tclass=162",
        f"echo 106 > {DRIVER_TCLASS}\necho 162 > {DRIVER_TCLASS}",
        "cma_roce_tos -d mlx5_0 -t 162",
        "$ sudo cma_roce_tos -d mlx5_0\n162",
        f"echo 162 > {CM_TOS}",
        f"$ cat {CM_TOS}\n162",
        "export NCCL_IB_TC=162",
        "mpirun -x NCCL_IB_GID_INDEX=3 -x NCCL_IB_TC=162 all_reduce_perf",
        'env:\n  - name: NCCL_IB_TC\n    value: "162"',
        "gpu1:7:7 [0] NCCL INFO NCCL_IB_TC set by environment to 162.",
        "UCX_IB_TRAFFIC_CLASS=162",
        "ib_write_bw -d mlx5_0 --tclass=162",
        f"# echo 106 > {DRIVER_TCLASS}\nNCCL_IB_TC=162",
        f"echo 106 > {DRIVER_TCLASS}\necho -1 > {DRIVER_TCLASS}\nNCCL_IB_TC=162",
    ],
)
def test_ways_to_set_the_dscp(text):
    document = import_nic(text)
    assert (document["settings"], document["unread"]) == ({"nic.dscp": "40"}, [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"echo 162 > {DRIVER_TCLASS}\nNCCL_IB_TC=106\ncma_roce_tos -d mlx5_0 -t 96", "overrides it"),
        ("NCCL_IB_TC=162\ncma_roce_tos -d mlx5_0 -t 96", "RDMA CM"),
        (f"echo 162 > {DRIVER_TCLASS}\necho 106 > {DRIVER_TCLASS.replace('_0', '_1')}", "106 on 'mlx5_1'"),
    ],
)
def test_the_driver_beats_the_program_which_beats_rdma_cm(text, words):
    document = import_nic(text)
    assert document["settings"]["nic.dscp"] == "40"
    assert words in document["warnings"][0]


@pytest.mark.parametrize(
    "text",
    [MLNX_QOS_OUTPUT, "mlnx_qos -i eth0 --trust=dscp --dscp2prio set,44,4\nsudo mlnx_qos -i eth0 -f0,0,0,0,1,0,0,0"],
)
def test_mlnx_qos_as_output_or_as_commands(text):
    document = import_nic(text)
    assert ([document["priority_of_dscp"][dscp] for dscp in (26, 44, 48)], document["pfc_priorities"]) == (
        [3, 4, 6],
        [4],
    )
    assert all(row["is_minor"] for row in document["unread"])
    assert "DSCP 26 is its priority 3" in import_nic(f"{text}\nNCCL_IB_TC=106")["warnings"][-1]


def test_under_pcp_the_service_level_decides():
    assert set(import_nic("mlnx_qos -i eth0 --trust pcp\nNCCL_IB_SL=5")["priority_of_dscp"]) == {5}


@pytest.mark.parametrize(
    ("text", "verdict", "words"),
    [
        ("NCCL_IB_TC=106\nmlnx_qos -i a --trust dscp --pfc 0,0,0,1,0,0,0,0", "pass", "DSCP 26 maps to priority 3"),
        ("NCCL_IB_TC=130", "fail", "DSCP 32 maps to priority 0, a lossy class"),
        ("mlnx_qos -i a --trust dscp --pfc 0,0,0,0,1,0,0,0", "fail", "no PFC on that priority"),
        ("dcb pfc set dev a prio-pfc all:off", "fail", "no PFC on that priority"),
        ("mlnx_qos -i a --trust pcp --pfc 0,0,0,1,0,0,0,0", "fail", "send it as priority 0"),
        ("NCCL_IB_TC=14\nmlnx_qos -i a --trust dscp --pfc 0,0,0,1,0,0,0,0", "fail", "send it as priority 0"),
        ("echo 0 > /sys/class/net/a/ecn/roce_rp/enable/3", "warn", "DCQCN off for priority 3"),
        ("echo 0 > /sys/class/net/a/ecn/roce_rp/enable/5", "pass", "lossless and marked"),
        ("mlxconfig -d a set CNP_DSCP_P1=48 CNP_DSCP_MODE_P1=RX_PACKET", "warn", "(CNPs) use the lossless priority 3"),
        ("mlxconfig -d a set USER_PROGRAMMABLE_CC=1", "warn", "programmable"),
    ],
)
def test_a_check_judges_the_nic_against_the_switch(text, verdict, words):
    finding, _ = classes_finding(text, status=int(verdict == "fail"))
    assert finding["verdict"] == verdict and words in finding["finding"]


def test_dcqcn_that_is_off_for_roces_priority_is_off_in_the_run():
    text = "ROCE_CC_PRIO_MASK_P1 247\nRPG_AI_RATE_P1 40"
    assert classes_finding(text)[1]["settings"] == {"nic.cc.name": "none"}
    assert classes_finding(text, "--set", "nic.dscp=40", status=1)[1]["settings"]["nic.cc.additive_step"] == "40Mbps"


@pytest.mark.parametrize(("flags", "drops"), [("0,0,0,1,0,0,0,0", False), ("0,0,0,0,1,0,0,0", True)])
def test_a_nic_that_ignores_pauses_has_its_packets_dropped(flags, drops):
    scenario = saved(incast(4, duration="200us", switch={"buffer": "1MB"}, nic={"cc": "none"}))
    nic = saved(f"mlnx_qos -i a --trust dscp --pfc {flags}\n", "nic.txt")
    (run,) = printed("run", scenario, "--engine", "sim", "--nic-config", nic)["runs"]
    assert (run["summary"]["drops"] > 0, run["summary"]["pause_frames"] > 0) == (drops, not drops)


def test_a_nic_without_pfc_is_no_fault_in_a_lossy_fabric():
    finding, _ = classes_finding("mlnx_qos -i a --trust dscp --pfc 0,0,0,0,0,0,0,0", "--set", "switch.pfc=off")
    assert finding["verdict"] == "warn"
