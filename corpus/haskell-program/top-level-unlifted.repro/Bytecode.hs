{-# LANGUAGE GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fobject-code -fbyte-code-and-object-code -O0 #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = (# #)

data C1 index :: UnliftedType where
  C1 :: C1 ()

open2 :: (C1 ()) -> Env -> T0
open2 !c e =
  case c of { C1 ->
  (# #) }

consume3 :: ((C1 ()) -> Env -> T0) -> Env -> Seen
consume3 k1 e =
  case case (# #) of { (# #) ->
    case C1 of { !c1 ->
    k1 c1 e } } of { (# #) ->
  End }
