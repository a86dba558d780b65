/* The digits are chosen as in Giulietti's Schubfach, with exact arithmetic in place of its table of powers.
 * Trying precisions with printf and strtod would be shorter, but takes most of an export's time. */
#include "base/decimal.h"

#include "base/endian.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    uint64_t digits;
    int exponent; /* of ten */
} decimal;

typedef struct {
    uint32_t limbs[40]; /* the least significant first; enough for any double times a power of ten */
    int count;
    bool is_inexact;
} big_integer;

static void multiply(big_integer *big, uint32_t factor) {
    uint64_t carry = 0;
    for (int i = 0; i < big->count; i++, carry >>= 32)
        big->limbs[i] = (uint32_t)(carry += (uint64_t)big->limbs[i] * factor);
    if (carry > 0)
        big->limbs[big->count++] = (uint32_t)carry;
}

static void divide(big_integer *big, uint32_t divisor) {
    uint64_t rest = 0;
    for (int i = big->count - 1; i >= 0; i--) {
        rest = rest << 32 | big->limbs[i];
        big->limbs[i] = (uint32_t)(rest / divisor);
        rest %= divisor;
    }
    big->count -= big->count > 2 && big->limbs[big->count - 1] == 0;
    big->is_inexact |= rest > 0;
}

/* number * 2^twos * 5^fives, rounded down, and made odd if that lost anything. */
static uint64_t scale(uint64_t number, int twos, int fives) {
    static const uint32_t powers_of_five[] = {
        1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125, 9765625, 48828125, 244140625, 1220703125};
    big_integer big = {{(uint32_t)number, (uint32_t)(number >> 32)}, 2, false};
    for (int left = twos; left > 0; left -= 31)
        multiply(&big, 1U << (left < 31 ? left : 31));
    for (int left = fives; left > 0; left -= 13)
        multiply(&big, powers_of_five[left < 13 ? left : 13]);
    for (int left = -fives; left > 0; left -= 13)
        divide(&big, powers_of_five[left < 13 ? left : 13]);
    const int shift = twos < 0 ? -twos : 0;
    multiply(&big, 1U << (-shift & 31)); /* so that whole limbs are dropped */
    const int dropped = (shift + 31) / 32;
    for (int i = 0; i < dropped; i++)
        big.is_inexact |= big.limbs[i] > 0;
    return (uint64_t)big.limbs[dropped + 1] << 32 | big.limbs[dropped] | big.is_inexact;
}

static decimal shortest(double positive) {
    const uint64_t hidden_bit = UINT64_C(1) << 52;
    const uint64_t bits = trc_bits_of_double(positive);
    const int biased = (int)(bits >> 52);
    const uint64_t significand = biased > 0 ? bits % hidden_bit + hidden_bit : bits;
    const int twos = (biased > 0 ? biased : 1) - 1075;
    const bool is_closer_below = significand == hidden_bit && biased > 1;
    const int tens = (int)floor(twos * 0.3010299956639812 - (is_closer_below ? 0.12493873660829995 : 0));

    /* In quarters of 10^tens: the number, and the least and the greatest that read back as it. */
    const uint64_t exact = scale(4 * significand, twos - tens, -tens);
    const uint64_t least = scale(4 * significand - 2 + is_closer_below, twos - tens, -tens) + significand % 2;
    const uint64_t greatest = scale(4 * significand + 2, twos - tens, -tens) - significand % 2;
    const uint64_t below = exact / 4;
    for (uint64_t unit = below >= 10 ? 10 : 1; unit > 0; unit /= 10) {
        const uint64_t down = below - below % unit;
        const bool fits_down = least <= 4 * down;
        if (fits_down != (4 * (down + unit) <= greatest))
            return (decimal){fits_down ? down : down + unit, tens};
    }
    return (decimal){below + (exact % 4 + below % 2 > 2), tens}; /* the nearer, or the even one */
}

static char *put(char *out, const char *text, int size) {
    return (char *)memcpy(out, text, (size_t)size) + size;
}

static char *lay_out(decimal number, char *out) {
    static const char zeros[] = "000000000000000000000";
    for (; number.digits % 10 == 0; number.digits /= 10)
        number.exponent++;
    char room[20];
    int count = 0;
    for (; number.digits > 0; number.digits /= 10)
        room[sizeof room - (size_t)++count] = (char)('0' + number.digits % 10);
    const char *digits = room + sizeof room - count;
    const int point = count + number.exponent;
    if (point > 21 || point < -5) {
        out = put(put(put(out, digits, 1), ".", count > 1), digits + 1, count - 1);
        return out + snprintf(out, sizeof "e-324", "e%+d", (point - 1) % 1000);
    }
    if (point <= 0)
        return put(put(put(out, "0.", 2), zeros, -point), digits, count);
    if (point >= count)
        return put(put(out, digits, count), zeros, point - count);
    return put(put(put(out, digits, point), ".", 1), digits + point, count - point);
}

size_t trc_decimal_write(double number, char out[TRC_DECIMAL_SIZE]) {
    char *end = put(out, "-", number < 0);
    const double size = fabs(number);
    if (!isfinite(number))
        end = put(end, isnan(number) ? "nan" : "inf", 3);
    else if (number == 0)
        end = put(end, "0", 1);
    else
        end =
            lay_out(size < 1e15 && size == floor(size) ? (decimal){(uint64_t)size, 0} : shortest(size), end);
    *end = '\0';
    return (size_t)(end - out);
}
