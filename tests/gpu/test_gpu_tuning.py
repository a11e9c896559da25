import numpy as np
from support import assert_exact, command, integers, product

import hipwright as hw
from hipwright.runtime.tuning import kind_of_device, read_table


def test_a_logged_workload_is_tuned_and_then_follows_its_table(gpu, tmp_path, monkeypatch):
    a, b = integers(72, 8192), integers(200, 8192).T
    x, w = integers(2, 14, 14, 64).transpose(0, 3, 1, 2), integers(64, 64, 3, 3)
    calls = [
        (hw.gemm, (a, b), {}),
        (hw.grouped_gemm, (a, np.stack([b, b])), {"offsets": np.int32([30, 72])}),
        (hw.conv, (x, w), {"padding": 1}),
    ]
    log, table = tmp_path / "calls.log", tmp_path / "tuning.json"
    monkeypatch.setenv("HIPWRIGHT_LOG", str(log))
    for operation, arrays, keywords in calls:
        operation.explain(*arrays, **keywords, device=gpu)
    print(command("tune", log, "-o", table, "--device", gpu.name).stdout)

    monkeypatch.setenv("HIPWRIGHT_TUNING", str(table))
    timed = read_table(table)[kind_of_device(gpu)]
    for operation, arrays, keywords in calls:
        selection = operation.explain(*arrays, **keywords, device=gpu)
        assert selection.tuned
        assert selection.chosen.id == timed[selection.problem][0].solution
    assert_exact(hw.gemm(a, b, device=gpu), product(a, b))
