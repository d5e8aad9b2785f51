/* Any bytes as a .npy file. What parses must be whole, and must survive being written again. */
#include "fuzz.h"
#include "npy/header.h"

static void check_round_trip(const ad_npy *array)
{
    char *file = malloc(AD_NPY_WRITTEN_SIZE + array->size);
    REQUIRE(file);
    size_t header_size = ad_npy_format_header(array->dtype, &array->shape, file);
    memcpy(file + header_size, array->data, array->size);

    ad_npy again;
    ad_error err;
    REQUIRE(ad_npy_parse(file, header_size + array->size, &again, &err) == AD_OK);
    REQUIRE(again.dtype == array->dtype && ad_shape_equal(&again.shape, &array->shape));
    REQUIRE(again.size == array->size && memcmp(again.data, array->data, array->size) == 0);
    ad_npy_close(&again);
    free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ad_npy array;
    ad_error err = {0};
    ad_status status = ad_npy_parse(data, size, &array, &err);
    if (status != AD_OK) {
        require_explained(status, &err);
        return 0;
    }
    size_t width = ad_dtype_width(array.dtype);
    REQUIRE(array.size < size && array.size == ad_shape_length(&array.shape) * width);
    REQUIRE(array.size == 0 || (uintptr_t)array.data % width == 0);
    check_round_trip(&array);
    ad_npy_close(&array);
    return 0;
}
