// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/attributes.h>

#ifdef gnuradio_skyprint_EXPORTS
#define SKYPRINT_API __GR_ATTR_EXPORT
#else
#define SKYPRINT_API __GR_ATTR_IMPORT
#endif
