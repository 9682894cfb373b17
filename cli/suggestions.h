// What to say about a word that heaptap does not know.
#pragma once

#include <CLI/App.hpp>
#include <string_view>

#include "base/error.h"

namespace heaptap::cli {

UsageError unknown_command(const CLI::App& app, std::string_view word);
/// For an option that `command` lacks, or one argument too many.
UsageError unexpected_word(const CLI::App& command, std::string_view word);

}  // namespace heaptap::cli
