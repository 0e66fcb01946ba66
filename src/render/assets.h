/* The scripts and styles in assets/, which the build embeds. They are ASCII. */
#pragma once

#include "base/buffer.h"

enum asset {
    ASSET_SVG_SCRIPT,
    ASSET_SVG_STYLE,
    ASSET_PAGE_SCRIPT,
    ASSET_PAGE_STYLE,
    ASSET_PAGE_BODY
};

void asset_append(struct buffer *buffer, enum asset asset);
