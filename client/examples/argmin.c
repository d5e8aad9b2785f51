/* Uploads three lists, finds the lowest item of each, and downloads their positions. */
#include <arrayd.h>
#include <stdio.h>

int main(void)
{
    const float x[] = {3.5f, 1.5f, 2.5f, 9.0f, 4.0f};
    int64_t lowest[3];

    arrayd_client *client = arrayd_new();
    bool failed = arrayd_connect(client, NULL) ||
                  arrayd_put(client, "x", arrayd_vector(ARRAYD_FLOAT32, x, 5)) ||
                  arrayd_send(client, "segment_reduce x=x offsets=[0,3,3,5] op=argmin out=at") ||
                  arrayd_get_into(client, "at", lowest, sizeof lowest, NULL);
    if (failed)
        fprintf(stderr, "%s\n", arrayd_error(client));
    else
        printf("%d %d %d\n", (int)lowest[0], (int)lowest[1], (int)lowest[2]); /* 1 -1 4 */
    arrayd_close(client);
    return failed;
}
