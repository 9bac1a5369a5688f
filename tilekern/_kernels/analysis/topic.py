"""An empty kernel, by which a manifest says that `jit` has sorted, counted or filtered whole arrays.

A wheel whose manifest lacks it leaves out the Python for those.
"""

from ..tile import Template

WHOLE_ARRAYS = Template("whole_arrays", lambda target: lambda address, task: 0)
KERNELS = (WHOLE_ARRAYS,)
