#include "proto/workload.h"

#include <string.h>

size_t ad_workload_pack(const ProtobufCMessage *message, uint8_t *out)
{
    size_t used = 0, length = protobuf_c_message_get_packed_size(message);
    for (; length >= 0x80; length >>= 7)
        out[used++] = (uint8_t)(length | 0x80);
    out[used++] = (uint8_t)length;
    return used + protobuf_c_message_pack(message, out + used);
}

bool ad_object_spells(const msgpack_object *value, const char *word)
{
    return (value->type == MSGPACK_OBJECT_STR || value->type == MSGPACK_OBJECT_BIN) &&
           value->via.str.size == strlen(word) &&
           memcmp(value->via.str.ptr, word, strlen(word)) == 0;
}
