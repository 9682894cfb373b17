// Where the user is, and what keys do.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "cli/top/model.h"
#include "cli/top/site_tables.h"
#include "cli/top/table.h"

namespace heaptap::top {

/// A character, or one of the constants below.
using Key = int;
constexpr Key kUp = -1, kDown = -2, kLeft = -3, kRight = -4, kPageUp = -5, kPageDown = -6, kHome = -7, kEnd = -8;
constexpr Key kEnter = '\n', kTab = '\t', kEscape = 0x1b, kBackspace = 0x7f;

enum class Level : std::uint8_t { Processes, Callers, Stacks, Frames };
/// A page of text in place of the table.
enum class Sheet : std::uint8_t { None, Help, Info, Explanation };

struct Message {
    std::string text;
    bool is_error = false;
};

/// Where the list was when it was last drawn.
struct Viewport {
    std::size_t first = 0;
    std::size_t height = 1;
    std::size_t selected = 0;
};

/// A request from a key press that the view cannot carry out itself.
struct Action {
    enum class Verb : std::uint8_t { Quit, Save, StartTrace, StopTrace, Explain };
    Verb verb = Verb::Quit;
    Pid pid{};

    bool operator==(const Action&) const = default;
};

struct View {
    Level level = Level::Processes;
    std::array<Cursor, 4> cursors;  // by level; the keys of the levels above `level` say what is open
    Kind kind = Kind::Heap;
    Sheet sheet = Sheet::None;
    std::size_t sheet_scroll = 0;
    std::size_t page_rows = 1;
    bool only_ended = false;
    bool typing = false;  // keys go to the filter
    bool paused = false;
    Message message;  // stays until the next key

    Cursor& cursor() { return cursors.at(raw(level)); }
    [[nodiscard]] const Cursor& cursor() const { return cursors.at(raw(level)); }
    [[nodiscard]] RowKey opened(Level above) const { return cursors.at(raw(above)).key.value_or(RowKey{}); }
    void remember(const Viewport& viewport);
};

/// The kind that the user chose, if the process has it.
Kind shown_kind(const Process& process, Kind chosen);
Table current_table(const Model& model, const View& view);
/// The process that is open, or else selected.
std::optional<RowKey> focused_process(const Model& model, const View& view);

std::optional<Action> press(Key key, const Model& model, View& view);

}  // namespace heaptap::top
