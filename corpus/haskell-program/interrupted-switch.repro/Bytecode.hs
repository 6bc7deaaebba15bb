{-# LANGUAGE ExtendedLiterals, GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fno-break-points -O0 #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = (# (# (# #), Word, Word #), Addr#, (# Word32# #), (# Word, Int#, (# Addr#, Word16# #) #), Word, Word16#, Int#, Word16# #)

produce1 :: Env -> T0
produce1 e =
  case pause e 1# of { _ ->
  (# (# (# #), (W# 0x9e3779b97f4a7c15##), (W# 0x3c6ef372fe94f82a##) #), (int2Addr# -2691343689449507777#), (# 0xfd29f054#Word32 #), (# (W# 0x1715609f7c746c69##), -5382687378899015554#, (# (int2Addr# 6018027440424182931#), 0xe0a8#Word16 #) #), (W# 0x8ff34785799e5cbd##), 0xd8d2#Word16, -3719345503411677977#, 0xd0fc#Word16 #) }

data Box2 = Box2 T0

consume3 :: (Env -> T0) -> Env -> Seen
consume3 k1 e =
  case case byInterrupt e (\e -> case case k1 e of { (# (# (# #), x1, x2 #), x3, (# x4 #), (# x5, x6, (# x7, x8 #) #), x9, x10, x11, x12 #) ->
        case x1 of { (W# 0x3c6ef372fe94f82a##) -> errorWithoutStackTrace "wrong branch"; (W# 0xdaa66d2c7ddf743f##) -> errorWithoutStackTrace "wrong branch"; (W# 0x9e3779b97f4a7c15##) ->
        case x2 of { (W# 0xdaa66d2c7ddf743f##) -> errorWithoutStackTrace "wrong branch"; (W# 0x78dde6e5fd29f054##) -> errorWithoutStackTrace "wrong branch"; (W# 0x3c6ef372fe94f82a##) ->
        case x4 of { 0x7c746c69#Word32 -> errorWithoutStackTrace "wrong branch"; 0xfbbee87e#Word32 -> errorWithoutStackTrace "wrong branch"; 0xfd29f054#Word32 ->
        case x5 of { (W# 0xb54cda58fbbee87e##) -> errorWithoutStackTrace "wrong branch"; (W# 0x538454127b096493##) -> errorWithoutStackTrace "wrong branch"; (W# 0x1715609f7c746c69##) ->
        case x6 of { 6018027440424182931# -> errorWithoutStackTrace "wrong branch"; -1028001813962170200# -> errorWithoutStackTrace "wrong branch"; -5382687378899015554# ->
        case x8 of { 0x5cbd#Word16 -> errorWithoutStackTrace "wrong branch"; 0xd8d2#Word16 -> errorWithoutStackTrace "wrong branch"; 0xe0a8#Word16 ->
        case x9 of { (W# 0x2e2ac13ef8e8d8d2##) -> errorWithoutStackTrace "wrong branch"; (W# 0xcc623af8783354e7##) -> errorWithoutStackTrace "wrong branch"; (W# 0x8ff34785799e5cbd##) ->
        case x10 of { 0x54e7#Word16 -> errorWithoutStackTrace "wrong branch"; 0xd0fc#Word16 -> errorWithoutStackTrace "wrong branch"; 0xd8d2#Word16 ->
        case x11 of { 7681369315911520508# -> errorWithoutStackTrace "wrong branch"; 635340061525167377# -> errorWithoutStackTrace "wrong branch"; -3719345503411677977# ->
        case x12 of { 0x4d11#Word16 -> errorWithoutStackTrace "wrong branch"; 0xc926#Word16 -> errorWithoutStackTrace "wrong branch"; 0xd0fc#Word16 ->
        (# (# (# #), x1, x2 #), x3, (# x4 #), (# x5, x6, (# x7, x8 #) #), x9, x10, x11, x12 #) } } } } } } } } } } } of { !r13 ->
      case pause e 14# of { _ ->
      Box2 r13 } }) of { Box2 r15 ->
    r15 } of { (# (# (# #), x16, x17 #), x18, (# x19 #), (# x20, x21, (# x22, x23 #) #), x24, x25, x26, x27 #) ->
  (SeeLifted peekBox x16 (SeeLifted peekBox x17 (SeeAddr x18 (SeeWord32 x19 (SeeLifted peekBox x20 (SeeInt x21 (SeeAddr x22 (SeeWord16 x23 (SeeLifted peekBox x24 (SeeWord16 x25 (SeeInt x26 (SeeWord16 x27 End)))))))))))) }
