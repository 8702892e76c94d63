"""What this processor can run."""

cdef extern from *:
    """
    #if defined(__x86_64__) && !defined(_WIN32)
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define HAS_AVX512 (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
    #else
    #define HAS_AVX2 0
    #define HAS_AVX512 0
    #endif
    """
    bint HAS_AVX2, HAS_AVX512


def instruction_sets():
    """Fastest first."""
    return [name for name, usable in (("avx512", HAS_AVX512), ("avx2", HAS_AVX2), ("baseline", True)) if usable]
