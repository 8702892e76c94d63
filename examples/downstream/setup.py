from Cython.Build import cythonize
from setuptools import Extension, setup

import pkcore

include = [pkcore.get_include()]
setup(
    ext_modules=[
        *cythonize(Extension("dosefinder.search", ["dosefinder/search.pyx"], include_dirs=include), build_dir="build"),
        Extension("dosefinder.peak", ["dosefinder/peak.c"], include_dirs=include),
    ]
)
