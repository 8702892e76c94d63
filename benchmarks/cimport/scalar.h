/* What one would write by hand: a three-compartment infusion as a sum of exponentials, with no checks. */
#include <math.h>

__attribute__((noinline)) static void scalar_profile(const double *p, double amount, double duration,
                                                     const double *times, int n, double *out) {
    double k10 = p[0] / p[1], k12 = p[2] / p[1], k21 = p[2] / p[3], k13 = p[4] / p[1], k31 = p[4] / p[5];
    double sum = k10 + k12 + k13 + k21 + k31, product = k10 * k21 * k31;
    double pairs = k10 * (k21 + k31) + k12 * k31 + k13 * k21 + k21 * k31;
    double radius = sqrt(sum * sum - 3 * pairs) / 3;
    double angle = acos((2 * sum * sum * sum - 9 * sum * pairs + 27 * product) / (54 * radius * radius * radius)) / 3;
    double rate[3], weight[3], filled[3];
    for (int i = 0; i < 3; i++) rate[i] = sum / 3 + 2 * radius * cos(angle + i * 2 * M_PI / 3);
    for (int i = 0; i < 3; i++) {
        double r = rate[i], others = (rate[(i + 1) % 3] - r) * (rate[(i + 2) % 3] - r);
        weight[i] = amount / duration / p[1] * (k21 - r) * (k31 - r) / (others * r);
        filled[i] = weight[i] * (1 - exp(-r * duration));
    }
    for (int j = 0; j < n; j++) {
        out[j] = 0;
        for (int i = 0; i < 3; i++)
            out[j] += times[j] < duration ? weight[i] * (1 - exp(-rate[i] * times[j]))
                                          : filled[i] * exp(-rate[i] * (times[j] - duration));
    }
}
