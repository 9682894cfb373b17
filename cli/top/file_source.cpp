#include "base/error.h"
#include "callers/frame_names.h"
#include "cli/top/source.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::top {
namespace {

class FileSource : public Source {
  public:
    explicit FileSource(const std::string& path)
        : name_(path == "-" ? "standard input" : base_name(path)),
          snapshot_(std::make_shared<Snapshot>(load_snapshot(path))) {}

    [[nodiscard]] std::string origin() const override { return name_; }
    [[nodiscard]] bool live() const override { return false; }
    SharedSnapshot snapshot(const SnapshotRequest&) override { return snapshot_; }
    void set_tracing(Pid, bool) override { throw Error("a saved snapshot cannot be traced"); }
    void explain(Pid) override { throw Error("a saved snapshot cannot be examined"); }

  private:
    std::string name_;
    SharedSnapshot snapshot_;
};

}  // namespace

std::unique_ptr<Source> open_file(const std::string& path) { return std::make_unique<FileSource>(path); }

}  // namespace heaptap::top
