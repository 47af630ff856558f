// Kinds.down, which calls back into Java.
#include <jni.h>

JNIEXPORT void JNICALL Java_Kinds_down(JNIEnv* env, jclass kinds, jint depth) {
  (*env)->CallStaticVoidMethod(env, kinds, (*env)->GetStaticMethodID(env, kinds, "up", "(I)V"), depth);
  (*env)->ExceptionDescribe(env);
}
