"""Scripts as operators write them: loops, lists and arithmetic give each port and NIC its own settings."""

import pytest

from emu.vendors.parsing.shell_script import unroll_script
from tests.support.common import invoke, printed, saved
from tests.support.port_configs import checked
from tests.vendors.helpers import driver_of

RED = "tc qdisc replace dev {} parent 1:5 red limit 4M min 100000 max 400000 avpkt 1000 probability 0.1 ecn"
PORT = f"""\
tc qdisc replace dev $p root handle 1: ets bands 8 strict 8 priomap 7 6 5 4 3 2 1 0
{RED.format("$p")}
dcb app add dev $p dscp-prio 26:3 48:6
dcb pfc set dev $p prio-pfc all:off 3:on
"""


@pytest.mark.parametrize(
    "script",
    [
        f"for p in swp1 swp2 swp3; do\n{PORT}done",
        f"for p in swp{{1..3}}\ndo\n{PORT}done  # hosts",
        f"for p in swp{{1,2}} swp3; do  # hosts\n{PORT}done",
        f'PORTS="swp1 swp2 swp3"\nfor p in $PORTS; do\n{PORT}done',
        f'PORTS=(swp1 swp2 swp3)\nfor p in "${{PORTS[@]}}"; do\n{PORT}done',
        f"for i in $(seq 0 2); do\np=swp$((i + 1))\n{PORT}done",
        f"for i in `seq 3`; do\nfor p in swp$i; do\n{PORT}done\ndone",
        f"for p in swp1 swp2 swp3; do {'; '.join(PORT.splitlines())}; done",
    ],
)
def test_a_loop_sets_its_own_ports_and_no_other(script):
    config = driver_of("tc").read(f"{script}\nip link set dev swp9 mtu 9000 up\n".split("\n"))
    found = {name: (list(port.lossless), list(port.markings)) for name, port in config.ports.items()}
    assert found == {"swp1": ([3], [3]), "swp2": ([3], [3]), "swp3": ([3], [3]), "swp9": ([], [])}
    assert not config.unread and "qdisc" in script.split("\n")[config.markings[0].kmin.line - 1]


def test_an_uplink_that_the_loop_leaves_out_fails_by_name():
    aliases = "ip link set dev swp3 alias spine1\nip link set dev swp4 alias spine2\n"
    file = saved(f"for p in swp{{1..3}}; do\n{PORT}done\n{aliases}", "leaf.sh")
    assert checked(file, status=1)["ports"]["figures"]["ports"] == ["swp4"]


def test_a_list_that_only_a_run_could_tell_stays_as_it_is():
    lines = ["p=swp1", "for p in $(ls /sys/class/net); do", "echo $p", "done"]
    assert unroll_script(lines) == list(enumerate(lines, 1))


def test_loops_that_would_not_end_in_time_are_refused():
    loops = "".join(f"for {name} in {{1..999}}; do\n" for name in "abp")
    assert "loops make more than" in invoke("import", saved(loops + PORT + "done\n" * 3, "leaf.sh"), status=2).stderr


def test_nvue_commands_in_a_loop_reach_their_ports():
    script = "nv set qos roce mode lossless\nfor i in 1 2; do nv set interface swp$i link mtu 1500; done\n"
    ports = driver_of("cumulus").read(script.split("\n")).ports
    assert {name: port.mtu_bytes.value for name, port in ports.items()} == {"swp1": 1500, "swp2": 1500}


@pytest.mark.parametrize(
    "text",
    [
        "DSCP=40\necho $((DSCP * 4 + 2)) > /sys/class/infiniband/mlx5_0/tc/1/traffic_class",
        "DSCP=40\nTOS=$(( ($DSCP << 2) | 2 ))\ncma_roce_tos -d mlx5_0 -t $TOS",
        "# cma_roce_tos -d mlx5_0\n160",
        "ib_write_bw -d mlx5_0 -R -T 160",
    ],
)
def test_a_tos_is_read_however_the_script_arrives_at_it(text):
    found = printed("import", saved(f"{text}\n", "nic.txt"))
    assert (found["dscp"], found["unread"]) == (40, [])
