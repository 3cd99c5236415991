"""Arrays inside MessagePack, inline and apart."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as st
from hypothesis.strategies import just

from streamrec.arrays import codec

DTYPES = st.scalar_dtypes().filter(lambda dtype: dtype.kind in "biuf") | just(
    np.dtype([("a", "i4"), ("b", "f4", (3,))])
)


@given(st.arrays(DTYPES, st.array_shapes(min_dims=0, min_side=0)))
def test_an_array_comes_back_the_same_and_writable_either_way(array):
    def read_into(number, target):
        target[:] = apart[number].tobytes()

    apart = []
    for (back,) in (
        codec.decode(codec.encode([array])),
        codec.decode(codec.encode([array], apart), read_into),
    ):
        assert (back.dtype, back.shape) == (array.dtype, array.shape)
        assert back.tobytes() == array.tobytes() and back.flags.writeable


@pytest.mark.parametrize("value", [object(), np.array([None])])
def test_objects_are_refused(value):
    with pytest.raises(TypeError, match="plain value"):
        codec.encode({"value": value})
