#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/error.h"

namespace heaptap::test {

using testing::HasSubstr;
using testing::Not;

/// The message of the Error that `action` throws.
template <typename Action>
std::string error_of(Action action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

}  // namespace heaptap::test
