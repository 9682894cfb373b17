#include "cli/top/search_texts.h"

namespace heaptap::top {

bool contains_ignoring_case(std::string_view text, std::string_view part) {
    return lower_case(text).find(lower_case(part)) != std::string::npos;
}

void SearchTexts::add(std::initializer_list<std::string_view> texts) {
    for (const std::string_view text : texts)
        letters_.append(lower_case(text)).push_back('\n');  // no filter has a newline
    starts_.push_back(letters_.size());
}

bool SearchTexts::contains(std::size_t item, std::string_view lower_case_part) const {
    const std::string_view text = std::string_view(letters_).substr(starts_[item], starts_[item + 1] - starts_[item]);
    return text.find(lower_case_part) != std::string_view::npos;
}

}  // namespace heaptap::top
