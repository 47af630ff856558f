#pragma once

#include <memory>
#include <vector>

#include "cli/tui/screen.h"
#include "cli/tui/top_view.h"

namespace profd::cli::tui {

// The columns of one listing.
class Table {
 public:
  // `view` outlives it.
  static std::unique_ptr<Table> Of(const TopView& view, int columns);
  virtual ~Table() = default;

  virtual ScreenLine Heading() const = 0;
  // At least one line.
  virtual std::vector<ScreenLine> Row(const ListedRow& listed) const = 0;
};

// Broken at spaces, with the later lines indented.
std::vector<ScreenLine> Wrapped(const Cell& text, int columns, int indent = 0);

}  // namespace profd::cli::tui
