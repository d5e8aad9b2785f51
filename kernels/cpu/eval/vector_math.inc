/* The loops of vector_math.c for one float type. */

AVX2 AD_INLINE VECTOR TYPED(magnitude)(VECTOR x)
{
    return INTRINSIC(andnot)(INTRINSIC(set1)((T)-0.0), x);
}

/* Each of these gives a bit for each lane that the scalar function must do again. */

AVX2 AD_INLINE int TYPED(none)(VECTOR result, VECTOR b)
{
    (void)result, (void)b;
    return 0;
}

/* An error of a few units would put a sine above 1, or log10(0.001) below -3. */
AVX2 AD_INLINE int TYPED(nearly_whole)(VECTOR result, VECTOR b)
{
    (void)b;
    VECTOR whole = INTRINSIC(round)(result, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    VECTOR error = TYPED(magnitude)(result) * (T)(4 * EPSILON);
    return INTRINSIC(movemask)(INTRINSIC(cmp)(TYPED(magnitude)(result - whole), error, _CMP_LT_OQ));
}

AVX2 AD_INLINE int TYPED(squared)(VECTOR result, VECTOR b)
{
    (void)result;
    return INTRINSIC(movemask)(INTRINSIC(cmp)(b, INTRINSIC(set1)(2), _CMP_EQ_OQ));
}

AVX2 AD_INLINE int TYPED(undecided)(VECTOR result, VECTOR b)
{
    (void)b;
    return INTRINSIC(movemask)(INTRINSIC(cmp)(result, result, _CMP_UNORD_Q));
}

/* `%`, which libmvec lacks, with the scalar function's bits. It gives NaN for a quotient too large
 * to be exact. The rounded quotient can be one too far from 0, which the first correction undoes.
 */
AVX2 AD_INLINE VECTOR TYPED(modulo)(VECTOR a, VECTOR b)
{
    VECTOR zero = INTRINSIC(setzero)(), sign = INTRINSIC(set1)((T)-0.0);
    VECTOR x = TYPED(magnitude)(a), y = TYPED(magnitude)(b);
    VECTOR quotient = INTRINSIC(round)(x / y, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
    VECTOR rest = INTRINSIC(fnmadd)(quotient, y, x);
    rest += INTRINSIC(and)(y, INTRINSIC(cmp)(rest, zero, _CMP_LT_OQ));
    VECTOR flips = INTRINSIC(and)(INTRINSIC(xor)(a, b), INTRINSIC(cmp)(rest, zero, _CMP_GT_OQ));
    rest = INTRINSIC(or)(INTRINSIC(blendv)(rest, y - rest, flips), INTRINSIC(and)(b, sign));
    return INTRINSIC(or)(rest, INTRINSIC(cmp)(quotient, INTRINSIC(set1)(1 / EPSILON), _CMP_NLT_UQ));
}

/* The last items of a block are padded to a vector, so that they get the bits that others would. */
#define DEFINE_LOOP(ID, call, redone)                                                              \
    AVX2 AD_INLINE void TYPED(ID##_vector)(T * out, const T *a, const T *b)                        \
    {                                                                                              \
        VECTOR x = INTRINSIC(loadu)(a), y = INTRINSIC(loadu)(b), result = call;                    \
        INTRINSIC(storeu)(out, result);                                                            \
        for (int lanes = TYPED(redone)(result, y); lanes; lanes &= lanes - 1) {                    \
            int lane = __builtin_ctz(lanes);                                                       \
            ad_loops[AD_DO_##ID][DTYPE](1, out + lane, a + lane, b + lane, NULL);                  \
        }                                                                                          \
    }                                                                                              \
    AVX2 static void TYPED(ID##_loop)(int count, void *out, const void *a, const void *b,          \
                                      const void *c)                                               \
    {                                                                                              \
        enum { LANES = sizeof(VECTOR) / sizeof(T) };                                               \
        const T *first = a, *second = ad_actions[AD_DO_##ID].arity > 1 ? b : a;                    \
        int done = 0;                                                                              \
        for ((void)c; done + LANES <= count; done += LANES)                                        \
            TYPED(ID##_vector)((T *)out + done, first + done, second + done);                      \
        if (done == count)                                                                         \
            return;                                                                                \
        T padded[3][LANES];                                                                        \
        for (int lane = 0; lane < LANES; lane++) {                                                 \
            padded[0][lane] = first[ad_min(done + lane, count - 1)];                               \
            padded[1][lane] = second[ad_min(done + lane, count - 1)];                              \
        }                                                                                          \
        TYPED(ID##_vector)(padded[2], padded[0], padded[1]);                                       \
        memcpy((T *)out + done, padded[2], (count - done) * sizeof(T));                            \
    }

#define PARAMETERS_v (VECTOR)
#define PARAMETERS_vv (VECTOR, VECTOR)
#define ARGUMENTS_v (x)
#define ARGUMENTS_vv (x, y)
#define DEFINE_FUNCTION(ID, name, operands, redone)                                                \
    AVX2 VECTOR LIBMVEC(name, operands) PARAMETERS_##operands;                                     \
    DEFINE_LOOP(ID, LIBMVEC(name, operands) ARGUMENTS_##operands, redone)

FUNCTIONS(DEFINE_FUNCTION) // NOLINT(bugprone-reserved-identifier): the vector ABI's names
DEFINE_LOOP(REMAINDER, TYPED(modulo)(x, y), undecided)

/* The exponent is the same for every item. */
static void TYPED(power_by_number)(int count, void *out, const void *a, const void *b,
                                   const void *c)
{
    bool is_simple = *(const T *)b == 2 || *(const T *)b * 2 == 1;
    (is_simple ? ad_loops[AD_DO_POWER_BY_NUMBER][DTYPE] : TYPED(POWER_loop))(count, out, a, b, c);
}

#define LIST_LOOP(ID, ...) [AD_DO_##ID] = TYPED(ID##_loop),
static ad_loop *const TYPED(loops)[AD_OPERATOR_COUNT] = {
    [AD_DO_POWER_BY_NUMBER] = TYPED(power_by_number), LIST_LOOP(REMAINDER, ) FUNCTIONS(LIST_LOOP)};

#undef T
#undef DTYPE
#undef EPSILON
#undef VECTOR
#undef PACKED
#undef LIBMVEC
