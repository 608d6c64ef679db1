// SPDX-License-Identifier: GPL-3.0-or-later
// The header-only runner, so that cross-compiling needs no Boost library.
#define BOOST_TEST_MODULE signal_processing
#include <boost/test/included/unit_test.hpp>
