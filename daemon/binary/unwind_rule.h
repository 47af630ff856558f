#pragma once

#include "daemon/elf/unwind_rule.h"
