import pytest

from cubake.stage.in_stage import available_cores, available_memory, count_jobs

GB = 10**9
MEMINFO = {"proc/meminfo": "MemTotal: 99 kB\nMemAvailable: 62500000 kB\n"}


@pytest.mark.parametrize(
    ("cores", "memory", "per_job", "limit", "jobs"),
    [
        (2, 24, 1, 0, 2),
        (20, 120, 13, 0, 8),
        (20, 120, 13, 4, 4),
        (2, 24, 1, 64, 2),
        (8, 2, 1, 0, 1),
    ],
)
def test_the_lowest_limit_sets_the_jobs(cores, memory, per_job, limit, jobs):
    assert count_jobs(cores, memory * GB, per_job * GB, limit) == jobs


def test_a_job_that_does_not_fit_stops_the_build():
    with pytest.raises(SystemExit, match=r"needs 4.0 GB .* has 4.2 GB"):
        count_jobs(8, int(4.2 * GB), 4 * GB, 0)


@pytest.mark.parametrize(
    ("files", "memory", "cores"),
    [
        ({}, 64, 16),
        ({"sys/fs/cgroup/memory.max": "max\n", "sys/fs/cgroup/cpu.max": "max 100000\n"}, 64, 16),
        (
            {
                "proc/self/cgroup": "0::/pod/step\n",
                "sys/fs/cgroup/pod/memory.max": f"{8 * GB}\n",
                "sys/fs/cgroup/pod/memory.stat": f"anon {GB}\nfile {6 * GB}\n",
                "sys/fs/cgroup/pod/cpu.max": "250000 100000\n",
                "sys/fs/cgroup/pod/step/memory.max": "max\n",
            },
            7,
            3,
        ),
        (
            {
                "sys/fs/cgroup/memory/memory.stat": f"hierarchical_memory_limit {4 * GB}\n",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
            },
            4,
            16,
        ),
    ],
    ids=["no-cgroup", "no-limit", "v2-limit-on-the-parent", "v1"],
)
def test_the_builders_cgroup_is_seen(project, files, memory, cores):
    for name, text in (MEMINFO | files).items():
        project.write(name, text)
    assert available_memory(project.root) == memory * GB
    assert available_cores(project.root, 16) == cores
