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

type T0 = (# Int#, DoubleX2# #)

foreign import prim "callcheck_1" prim2 :: Int# -> Any -> (# T0 #)

consume3 :: Env -> Seen
consume3 e =
  case case (prim2 -7046029254386353131# (unsafeCoerce# e)) of { (# made #) ->
    made } of { (# x1, x2 #) ->
  (SeeInt x1 End) }
