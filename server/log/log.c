#include "log/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

void ad_log(ad_log_level level, const char *format, ...)
{
    static const char *const levels[] = {"info", "warning", "error"};
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    /* A path or a name must not be able to forge a line. */
    for (char *c = text; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    }

    struct timespec now;
    struct tm fields;
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &fields));
    fprintf(stderr, "%s.%03ldZ %s %s\n", date, now.tv_nsec / 1000000, levels[level], text);
}
