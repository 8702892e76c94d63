/* The vector type that the kernel computes in, and the few operations that C has no operator for.
   Its width follows the compiler's flags. A condition is a vector of ones and zeros. */
#include <math.h>

#if defined(__AVX512F__)
#define LANES 8
#define VECTOR_ABI(arguments, name) _ZGVeN8##arguments##_##name
#elif defined(__AVX2__)
#define LANES 4
#define VECTOR_ABI(arguments, name) _ZGVdN4##arguments##_##name
#else
#define LANES 2
#define VECTOR_ABI(arguments, name) _ZGVbN2##arguments##_##name
#endif

typedef double vec __attribute__((vector_size(8 * LANES), aligned(8)));
typedef long long bits __attribute__((vector_size(8 * LANES), aligned(8)));

static inline vec splat(double x) { return x - (vec){0}; }
static inline vec choose(bits mask, vec a, vec b) { return (vec)((mask & (bits)a) | (~mask & (bits)b)); }
/* A blend, never a product: the side that is not chosen may be NaN. */
static inline vec blend(vec condition, vec a, vec b) { return choose((bits)(condition != 0.0), a, b); }
static inline vec less(vec a, vec b) { return choose((bits)(a < b), splat(1), splat(0)); }
static inline vec at_most(vec a, vec b) { return choose((bits)(a <= b), splat(1), splat(0)); }
static inline vec equal(vec a, vec b) { return choose((bits)(a == b), splat(1), splat(0)); }
/* These two return a where either is NaN. */
static inline vec vmin(vec a, vec b) { return choose((bits)(b < a), b, a); }
static inline vec vmax(vec a, vec b) { return choose((bits)(b > a), b, a); }
static inline vec vabs(vec a) { return (vec)((bits)a & 0x7fffffffffffffffLL); }

/* The largest lane, passing over NaN. */
static inline double largest(vec a) {
    double found = -INFINITY;
    for (int l = 0; l < LANES; l++) found = a[l] > found ? a[l] : found;
    return found;
}

static inline int any_lane(vec condition) {
    long long found = 0;
    for (int l = 0; l < LANES; l++) found |= ((bits)condition)[l];
    return found != 0;
}

/* The first `count` lanes; a load repeats the first in the others. */
static inline vec load_some(const double *from, int count) {
    vec a;
    for (int l = 0; l < LANES; l++) a[l] = from[l < count ? l : 0];
    return a;
}

static inline void store_some(double *to, int count, vec a) {
    for (int l = 0; l < LANES; l++) if (l < count) to[l] = a[l];
}

static inline int next_ticket(int *counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }

#define BY_LANE(name) \
    static inline vec v##name(vec a) { for (int l = 0; l < LANES; l++) a[l] = name(a[l]); return a; }
#define BY_LIBRARY(name) \
    vec VECTOR_ABI(v, name)(vec); static inline vec v##name(vec a) { return VECTOR_ABI(v, name)(a); }

BY_LANE(sqrt) BY_LANE(trunc) BY_LANE(acos) BY_LANE(atan) BY_LANE(erfc) BY_LANE(lgamma)

#if defined(HAVE_LIBMVEC)
BY_LIBRARY(exp) BY_LIBRARY(log) BY_LIBRARY(sin) BY_LIBRARY(cos)
vec VECTOR_ABI(vv, pow)(vec, vec);
static inline vec vpow(vec a, vec b) { return VECTOR_ABI(vv, pow)(a, b); }
#else
BY_LANE(exp) BY_LANE(log) BY_LANE(sin) BY_LANE(cos)
static inline vec vpow(vec a, vec b) { for (int l = 0; l < LANES; l++) a[l] = pow(a[l], b[l]); return a; }
#endif

/* The library's exp falls back to scalar code on underflow, so that case is taken out first. */
static inline vec exponential(vec a) { return choose((bits)(a < -700.0), splat(0), vexp(vmax(a, splat(-700)))); }
