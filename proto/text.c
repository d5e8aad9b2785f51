#include "proto/text.h"

bool ad_text_starts_with(ad_text text, ad_text prefix)
{
    return text.length >= prefix.length &&
           ad_text_equal((ad_text){text.bytes, prefix.length}, prefix);
}

int ad_text_compare(ad_text a, ad_text b)
{
    size_t common = a.length < b.length ? a.length : b.length;
    int order = common ? memcmp(a.bytes, b.bytes, common) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static inline size_t decode(ad_text text, uint32_t *code)
{
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > text.length)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    /* Below these lie overlong forms. */
    static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= lowest[length] && *code <= 0x10ffff && !surrogate ? length : 0;
}

size_t ad_text_decode(ad_text text, uint32_t *code)
{
    return decode(text, code);
}

size_t ad_text_printable(ad_text text)
{
    size_t at = 0;
    while (at < text.length) {
        uint32_t code;
        size_t step = decode((ad_text){text.bytes + at, text.length - at}, &code);
        if (step == 0 || ad_is_control(code))
            break;
        at += step;
    }
    return at;
}

void ad_make_printable(char *string)
{
    size_t length = strlen(string);
    for (size_t at = 0; at < length; at++) {
        at += ad_text_printable((ad_text){string + at, length - at});
        if (at < length)
            string[at] = '?';
    }
}
