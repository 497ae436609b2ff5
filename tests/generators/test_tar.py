import io
import tarfile

from hypothesis import given
from hypothesis import strategies as st

from compbench.generators.writing.shard_formats import write_tar


@given(st.lists(st.tuples(st.integers(0, 11_000), st.sampled_from([0, 511, 512, 513, 8192])), max_size=4))
def test_a_shard_has_the_bytes_that_tarfile_would_write(tmp_path_factory, sizes):
    samples = [
        (f"p{n}", {"source.png": b"s" * first, "json": b"j" * second}) for n, (first, second) in enumerate(sizes)
    ]
    with tarfile.TarFile(fileobj=(expected := io.BytesIO()), mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for pair_id, columns in samples:
            for name, content in columns.items():
                header = tarfile.TarInfo(f"{pair_id}.{name}")
                header.size = len(content)
                tar.addfile(header, io.BytesIO(content))
    write_tar(path := tmp_path_factory.getbasetemp() / "shard.tar", samples, ["json"])
    assert path.read_bytes() == expected.getvalue()
