#pragma once

#include <gtest/gtest.h>
// This header needs GoogleTest, but does not include it.
#include <rapidcheck/gtest.h>
