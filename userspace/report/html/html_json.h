// Writes the data of the HTML report. data.d.ts describes it.
#pragma once

#include <string_view>
#include <vector>

#include "base/text.h"
#include "callers/string_table.h"
#include "snapshot/json_writer.h"

namespace heaptap {

class PageJson : public JsonWriter {
  public:
    PageJson() : JsonWriter(JsonWriter::for_html()) {}

    template <typename Item, typename Write>
    void array(std::string_view name, const std::vector<Item>& items, Write write) {
        key(name).begin_array();
        for (const Item& item : items) write(item);
        end_array();
    }

    template <typename Item, typename Write>
    void objects(std::string_view name, const std::vector<Item>& items, Write write_members) {
        array(name, items, [&](const Item& item) {
            begin_object();
            write_members(item);
            end_object();
        });
    }

    /// Writes the text's position in the list of `write_shared_strings`.
    void shared_string(std::string_view text) { number(shared_.add(printable(text))); }

    void write_shared_strings() {
        key("strings").begin_array();
        for (std::size_t position = 0; position < shared_.size(); position++) string(shared_[position]);
        end_array();
    }

  private:
    StringTable shared_;
};

}  // namespace heaptap
