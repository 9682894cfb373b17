#include "cli/top/search_texts.h"

#include <span>

namespace heaptap::top {
namespace {

void lower_in_place(std::span<char> text) {
    for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

}  // namespace

std::string lower_case(std::string_view text) {
    std::string lowered(text);
    lower_in_place(lowered);
    return lowered;
}

bool contains_ignoring_case(std::string_view text, std::string_view part) {
    return lower_case(text).find(lower_case(part)) != std::string::npos;
}

void SearchTexts::add(std::initializer_list<std::string_view> texts) {
    for (const std::string_view text : texts) letters_.append(text).push_back('\n');  // no filter has a newline
    lower_in_place(std::span(letters_).subspan(starts_.back()));
    starts_.push_back(letters_.size());
}

bool SearchTexts::contains(std::size_t item, std::string_view lower_case_part) const {
    const std::string_view text = std::string_view(letters_).substr(starts_[item], starts_[item + 1] - starts_[item]);
    return text.find(lower_case_part) != std::string_view::npos;
}

}  // namespace heaptap::top
