"""Functions of other packages, as they are installed, called from a function with and without `jit`."""

from pkgutil import resolve_name

import numpy as np

import tilekern as tk

from .common import Benchmark

N, IMAGE, COLOURS = 10**6, (1000, 1000), (600, 600, 3)
# Each has its arguments. A pair is the upper end of uniform values, and their shape.
CALLS = {
    "pvlib.irradiance:aoi": (30.0, 180.0, (85, N), (360, N)),
    "pvlib.iam:physical": ((95, N),),
    "pvlib.atmosphere:get_relative_airmass": ((89, N),),
    "pvlib.temperature:sapm_cell": ((1000, N), (35, N), (10, N), -3.47, -0.06, 3),
    "skimage.color:rgb2hsv": ((1, COLOURS),),
    "skimage.color:lab2rgb": ((30, COLOURS),),
    "skimage.exposure:adjust_gamma": ((1, IMAGE), 2.2),
    "scipy.stats:circvar": ((3, N),),
    "scipy.stats:kurtosis": ((1, IMAGE),),
    "scipy.integrate:simpson": ((1, N + 1),),
}


class Libraries(Benchmark):
    params = (list(CALLS), ["tilekern", "numpy"])
    param_names = ("function", "library")

    def setup(self, function, library):
        rng, called = np.random.default_rng(0), resolve_name(function)
        self.arguments = [rng.uniform(0, *v) if type(v) is tuple else v for v in CALLS[function]]

        def call(*args):
            return called(*args)

        self.call = tk.jit(call) if library == "tilekern" else call
        for _ in range(3):
            self.call(*self.arguments)

    def time_function(self, function, library):
        self.call(*self.arguments)
