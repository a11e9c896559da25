import pytest

import hipwright as hw
from hipwright.families.conv.window import Sweep
from hipwright.testing.problem_files import read_problems
from hipwright.testing.problems import Conv, Gemm, GemmList


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "problèmes 1.csv").write_bytes(text.encode())
        return [case.problem for case in read_problems(path)]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "m,n,k,beta\n1024,8,16,1.5\n",
        "\ufeffM;N;K;Beta\r\n1 024;8;16;1,5\r\n;;;\r\n",
        "My problems\n\nk\tnote\tn\tm\tbeta\n# a comment\n16\tx\t8.0\t1024\t1.5",
        '"m", "n", "k", "beta"\r"1,024", 8, 16, 1.5,\r',
    ],
)
def test_as_people_save_them(read, text):
    assert read(text) == [Gemm(1024, 8, 16, beta=1.5)]


@pytest.mark.parametrize(
    ("text", "problems"),
    [
        ("trans_a,trans_b,m,n,k,lda,batch\n1,N,4,5,6,9,2", [Gemm(4, 5, 6, "rcc", 2, (9, 0, 0))]),
        ('"","m","n","k"\n"1",512,8,5e+05', [Gemm(512, 8, 500000)]),
        ("m,n,k,layout,fusion\n4,5,6,CR,bias", [Gemm(4, 5, 6, "crr", fusion="bias")]),
        (
            "case,group,m,n,k\na,0,1,2,3\na,1,0,5,6\nb,0,7,8,9",
            [GemmList(((1, 2, 3), (0, 5, 6))), GemmList(((7, 8, 9),))],
        ),
        (
            "n,groups,c_per_group,k_per_group,input,filter,pad_left,pad_right\n2,3,4,5,8x9,3x1,1x0,2x3",
            [Conv(2, 3, 4, 5, (Sweep(8, 3, 1, 1, 1, 2), Sweep(9, 1, 1, 1, 0, 3)))],
        ),
        (
            "n,c_per_group,k_per_group,input,filter,pad_left,pad_right\n2,4,5,8x9,3x1,,2x3",
            [Conv(2, 1, 4, 5, (Sweep(8, 3, 1, 1, 0, 2), Sweep(9, 1, 1, 1, 0, 3)))],
        ),
        (
            "w,h,c,n,k,filter_w,filter_h,pad_w,stride_h\n9,8,4,2,5,1,3,1,2",
            [Conv(2, 1, 4, 5, (Sweep(8, 3, 2), Sweep(9, 1, 1, 1, 1, 1)))],
        ),
    ],
)
def test_the_columns_say_which_family(read, text, problems):
    assert read(text) == problems


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("m;n;k\n1;2;3\n1.024;8;8", "line 3: m is '1.024'"),
        ("m,n,k\n1,024,8,8", "line 2 has more cells"),
        ("m,n,k\n1,2,3\n#DIV/0!,4,4", "line 3: m is '#div/0!'"),
        ("m,n,k\n1,2,3\n#N/A,4,4", "line 3: m is '#n/a'"),
        ("m,n,k\n4,4,1.05E+06", "line 2: k is '1.05e"),
        ("m,n,k\n4,-4,4", "line 2: n is '-4'"),
        ("m,n,k\n4,,4", "line 2: the column 'n' is empty"),
        ("m,n,k,beta\n4,4,4,nan", "line 2: beta is 'nan'"),
        ("m,n,k,lda\n4,4,8,4", "lda is 4, and must be at least 8"),
        ("m,n,k,fusion\n4,4,4,bias_rel", "Did you mean 'bias_relu'"),
        ("group,m,n,k\n0,1,2,3\n1,x,2,3", "line 3: m is 'x'"),
        ("n,groups,c_per_group,k_per_group,input,filter\n1,0,1,1,4,3", "line 2: groups"),
        ("m,n,k,m\n1,2,3,4", "'m' is there twice"),
        ("m,n,k\n", "no problems"),
        ("1,2,3\n", "no line names the columns"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_line(read, text, complaint):
    with pytest.raises(hw.ArgumentError, match=f"problèmes 1.csv.*{complaint}"):
        read(text)
