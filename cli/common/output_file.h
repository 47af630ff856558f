#pragma once

#include <string>
#include <string_view>

#include "profd/base/pieces.h"
#include "profd/base/unique_fd.h"

namespace profd::cli {

// Where -o points. A file appears whole or not at all, with mode 0600, and belongs to the user who ran sudo.
class OutputFile {
 public:
  // Fails now if the path cannot be written later. "" and "-" are standard output.
  static Result<OutputFile> Open(const std::string& path);

  Result<> Write(std::string_view bytes) const;
  Result<> WritePieces(const ProducePieces& produce) const;
  bool IsTerminal() const;

 private:
  std::string path_;
  UniqueFd stream_;        // unless the path is that of a plain file
  bool truncate_ = false;  // the stream is a file behind a link
};

}  // namespace profd::cli
