#pragma once

#include <string_view>

namespace heaptap {

/// page.html with its style and scripts, and `{{data}}` where the data goes. The build generates the definition.
std::string_view html_page();

}  // namespace heaptap
