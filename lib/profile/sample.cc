#include "profd/profile/sample.h"

namespace profd {

SampleKey Import(SampleKey key, Importer& import) {
  for (TaskId* task : {&key.task, &key.cause, &key.waker}) *task = import(*task);
  for (StackId* stack : {&key.stack, &key.waker_stack}) *stack = import(*stack);
  for (StringId* text : {&key.owner, &key.workqueue, &key.work_function}) *text = import(*text);
  return key;
}

}  // namespace profd
