#include "agent/send/url.h"

#include "format/stream/span.h"

#include <arpa/inet.h>

/* Removes the host from the start of AUTHORITY. False if it has none. */
static bool take_host(struct span *authority)
{
    const char *start = authority->start, *close = span_find(*authority, ']');
    if (*start == '[' && close) {
        char text[64];
        struct in6_addr address;
        snprintf(text, sizeof(text), "%.*s", (int)strcspn(start + 1, "%]"), start + 1);
        authority->start = close + 1;
        return inet_pton(AF_INET6, text, &address) == 1;
    }
    for (const char *at = start; at < authority->end && *at != ':'; authority->start = ++at)
        if (!is_letter(*at) && !is_digit(*at) && !strchr("-._", *at) && (unsigned char)*at < 0x80)
            return false;
    return authority->start > start;
}

static const char *fault_of(const char *url)
{
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return "it must start with http:// or https://";
    for (const char *at = url; *at; at++)
        if ((unsigned char)*at <= ' ' || *at == 0x7f)
            return "it has a space or a control character";
    const char *start = strchr(url, ':') + 3;
    struct span authority = span_over(start, strcspn(start, "/"));
    uint64_t port;
    if (!take_host(&authority))
        return "it names no host";
    if (!span_empty(authority) && !(span_drop_start(&authority, ":") &&
                                    span_decimal(authority, &port) && port && port <= UINT16_MAX))
        return "its port is no number from 1 to 65535";
    return NULL;
}

struct error *url_check(const char *url)
{
    if (strpbrk(url, "@?#"))
        return error_create(ERROR_USAGE,
                            "the server's URL must have no user, password, query or fragment, "
                            "which every user could read; put credentials in a --header-file");
    const char *fault = fault_of(url);
    return fault ? error_create(ERROR_USAGE, "'%.200s' is no URL of a server: %s", url, fault)
                 : NULL;
}
